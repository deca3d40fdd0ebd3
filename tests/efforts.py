"""How hard the sampler works in tests. Most need a fit and not a precise one, and many only need a run to exist."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from pixeldrift.inference.chains import Chains
from pixeldrift.inference.moves import Moves
from pixeldrift.inference.sampler import EFFORTS

FULL = EFFORTS["auto"]
BRIEF = replace(FULL, warm_up=(4, 4, 4), aim=160, usual=250, most=250, least=1, loose_r_hat=100)
TOKEN = replace(BRIEF, warm_up=(1, 1), usual=24, most=24)

_STEPS, _FIND_MODES = Moves.steps, Chains.find_modes


def _choose(patch, effort):
    patch.setitem(EFFORTS, "auto", effort)
    patch.setattr(Moves, "steps", 2 if effort is TOKEN else _STEPS)
    patch.setattr(Chains, "find_modes", _FIND_MODES if effort is FULL else lambda *_: None)


@contextmanager
def sampling(effort):
    with pytest.MonkeyPatch.context() as patch:
        _choose(patch, effort)
        yield


def dask_setup(worker):
    """Dask calls this in a worker that preloads this file."""
    _choose(pytest.MonkeyPatch(), TOKEN)
