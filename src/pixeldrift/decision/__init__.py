"""Decision models: each file holds one model's density and its sampler."""

from collections.abc import Collection
from dataclasses import replace

from pixeldrift.decision.base import DecisionModel
from pixeldrift.decision.choice import Choice
from pixeldrift.decision.ddm import Diffusion
from pixeldrift.decision.dual_route import DualRoute
from pixeldrift.decision.dynamic.model import DynamicDiffusion
from pixeldrift.decision.lba import LBA
from pixeldrift.decision.lca.model import LeakyCompeting
from pixeldrift.decision.rdm import RacingDiffusion

MODELS: dict[str, DecisionModel] = {
    "lba": LBA(truncated=False),
    "lba-truncated": LBA(truncated=True),
    "ddm": Diffusion(),
    "ddm-simple": Diffusion(simple=True),
    "ddm-full": DynamicDiffusion(("sv", "sz", "st0")),
    "dmc": DynamicDiffusion(("amp", "tau", "sz", "st0")),
    "rdm": RacingDiffusion(),
    "lca": LeakyCompeting(),
    "dual-route": DualRoute(),
    "choice": Choice(),
}


def diffusions() -> list[str]:
    """The models whose bounds can collapse, and whose evidence can leak or change within a trial."""
    return [name for name, model in MODELS.items() if isinstance(model, Diffusion | DynamicDiffusion)]


def decision_model(
    name: str,
    bound: str = "flat",
    leak: bool = False,
    zeros: Collection[str] = (),
    sampled: bool = False,
    knots: bool = False,
) -> DecisionModel:
    """One of `MODELS`, with the options that `diffusions` take. `zeros` are the parameters that are held at 0."""
    model, more = MODELS[name], ("collapse",) * (bound != "flat") + ("leak",) * leak
    if isinstance(model, Diffusion) and (more or sampled or knots):
        model = DynamicDiffusion(() if model.simple else ("sv",))
    if isinstance(model, DynamicDiffusion):
        return replace(model, extras=model.extras + more, bound=bound, absent=tuple(zeros), sampled=sampled)
    return model
