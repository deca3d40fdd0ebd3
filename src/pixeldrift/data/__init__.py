"""The trials table and its images. Nothing here imports torch."""
