"""Figures, each a function that returns a Matplotlib figure, and the pages that hold them."""
