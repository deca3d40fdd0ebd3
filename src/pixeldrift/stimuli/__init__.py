"""Built-in tasks, which draw their stimuli from the trials table, and augmentation."""
