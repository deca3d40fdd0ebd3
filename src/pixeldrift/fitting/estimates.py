"""The table of parameter estimates and their 90% intervals."""

from collections.abc import Iterator

import pandas as pd
import torch
from torch import Tensor

from pixeldrift.fitting.prediction import Prediction

_Z = 1.6448536269514722  # the normal's 95th percentile
_DRAWS = 2000


@torch.no_grad()
def parameter_table(fitted: Prediction) -> pd.DataFrame:
    """`participant, parameter, estimate, lower, upper`. Drifts are averages over the trials of `fitted`."""
    model = fitted.model
    means, factors = model.posterior.mean.cpu(), model.posterior.factor().cpu()
    noise = torch.randn(_DRAWS, means.shape[1], generator=torch.Generator().manual_seed(0), dtype=means.dtype)
    noise = torch.cat([noise, -noise])
    rows = []
    for index, (person, mean, factor) in enumerate(zip(model.spec.windows, means, factors, strict=True)):
        drawn = model.coefficients.named(mean + noise @ factor.T)
        for name, estimate in model.coefficients.named(mean).items():
            rows.append((person, name, float(estimate), *drawn[name].quantile(mean.new_tensor([0.05, 0.95])).tolist()))
        for name, contrast in _drift_contrasts(fitted.at((fitted.trials.person == index).nonzero()[:, 0].numpy())):
            centre, reach = float(contrast @ mean), _Z * float((contrast @ factor).norm())
            rows.append((person, name, centre, centre - reach, centre + reach))
    return pd.DataFrame(rows, columns=["participant", "parameter", "estimate", "lower", "upper"])


def _drift_contrasts(own: Prediction) -> Iterator[tuple[str, Tensor]]:
    """Named weights on one person's coefficients: each role's mean drift, at each level, and per unit of a slope."""
    spec, layout = own.model.spec, own.model.coefficients
    if own.evidence is not None and not (spec.terms and spec.loadings):
        return
    roles, design = len(layout.roles), own.trials.design.mean(0)
    for role, label in enumerate(layout.roles):
        shared = design.new_zeros(sum(layout.sizes[:3]))
        if own.evidence is not None:
            match = own.trials.match
            share = (match, 1 - match)[role] if spec.matched else torch.eye(roles)[role].expand_as(match)
            shared[-spec.loadings :] = (own.evidence * share[..., None]).sum((0, 1)) / share.sum()

        def contrast(columns: Tensor, shared: Tensor = shared, role: int = role) -> Tensor:
            return torch.cat([shared, torch.outer(columns, torch.eye(roles, dtype=columns.dtype)[role]).flatten()])

        yield f"drift_{label}", contrast(design)
        first = 1
        for term in spec.terms:
            for place, name in enumerate(term.names(), first):
                columns = torch.zeros_like(design) if term.slopes else design.clone()
                columns[first : first + len(term.cells)] = 0
                columns[place] = 1 / term.scale
                yield f"drift_{label}[{name}]", contrast(columns, shared * (not term.slopes))
            first += len(term.cells)
