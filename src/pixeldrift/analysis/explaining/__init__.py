"""What in the pixels drives a fitted model: maps, telling images, and changes to images."""
