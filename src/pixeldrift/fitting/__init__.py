"""Fits the chain from pixels to choice and RT, judges the fit, and stores it."""
