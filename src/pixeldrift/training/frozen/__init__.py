"""The readout of an encoder that learns nothing from behaviour."""
