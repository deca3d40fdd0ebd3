"""Lets a GPU run two independent computations side by side."""

from collections.abc import Callable
from typing import TypeVar

import torch

First = TypeVar("First")
Second = TypeVar("Second")


def overlapped(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """Call both. While a CUDA graph is being recorded they become parallel branches, backwards too.

    A likelihood is hundreds of tiny kernels, each of which leaves the GPU almost idle. The backward pass
    must keep its graph: a saved tensor that one branch freed could be reused while the other reads it.
    """
    if not (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()):
        return first(), second()
    trunk, branch = torch.cuda.current_stream(), torch.cuda.Stream()
    branch.wait_stream(trunk)
    with torch.cuda.stream(branch):
        one = first()
    other = second()
    trunk.wait_stream(branch)
    return one, other
