"""A readout of two pools of neurons, the rules by which it learns, and their fits to a person's choices.

The pool that prefers positive strengths is expansion in the paper. Arrays put observers last, so that one trial of
all observers is one contiguous block.
"""
