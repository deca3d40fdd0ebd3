"""Decision models: each file holds one model's density and its sampler."""

from pixeldrift.decision.base import DecisionModel
from pixeldrift.decision.choice import Choice
from pixeldrift.decision.ddm import Diffusion
from pixeldrift.decision.dual_route import DualRoute
from pixeldrift.decision.lba import LBA
from pixeldrift.decision.rdm import RacingDiffusion

MODELS: dict[str, DecisionModel] = {
    "lba": LBA(truncated=False),
    "lba-truncated": LBA(truncated=True),
    "ddm": Diffusion(),
    "ddm-simple": Diffusion(simple=True),
    "rdm": RacingDiffusion(),
    "dual-route": DualRoute(),
    "choice": Choice(),
}
