"""Diffusions whose evidence or bounds change within a trial, and the solver that they share."""
