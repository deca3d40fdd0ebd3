"""What the units of an encoder represent, layer by layer or step by step."""
