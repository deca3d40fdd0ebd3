"""Parameters for the diffusions that have no closed form."""

import torch

from pixeldrift.decision.base import PULSE

VALUES = {"a": 1.4, "z": 0.45, "t0": 0.3, "sv": 0.8, "sz": 0.4, "st0": 0.04, "amp": 0.15, "tau": 0.07}
VALUES |= {"collapse": 0.7, "leak": 1.0}


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def given_values(model, rows=1, **changes):
    parameters = {name: tensor([[(VALUES | changes)[name]]] * rows) for name in model.coordinates}
    return parameters | ({PULSE: tensor([[1.0, 0.0]] * rows)} if model.pulsed else {})


def densities(model, rt, v, parameters):
    return model.log_densities(tensor(rt)[:, None], tensor([[-v, v]]), parameters)[:, 0].exp().numpy().T
