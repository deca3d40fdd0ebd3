"""The training study: its protocol and its staircase."""
