"""Decision models: each file holds one model's density and its sampler."""

from pixeldrift.decision.base import DecisionModel
from pixeldrift.decision.lba import LBA

MODELS: dict[str, DecisionModel] = {"lba": LBA(truncated=False), "lba-truncated": LBA(truncated=True)}
