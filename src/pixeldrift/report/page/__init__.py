"""The parts of the frame that all pages share."""
