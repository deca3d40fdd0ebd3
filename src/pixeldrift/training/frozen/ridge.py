"""Kernel ridge regression from images' features to averages over their trials.

It learns how much each group of features matters and how strongly to shrink, by the marginal likelihood. It also
predicts each trial without that trial, or without all that are held out with it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor

MANY_REPEATS = 100
"""With more trials of an image, one teaches next to nothing. They then keep equal columns, and share their work."""

_MOST_LANDMARKS = 1200  # images. With more, the weights lie in the span of so many
_ROUNDS = 16
_LOCAL_ROUNDS = 4  # the last ones, in which a grid's places are weighed too
_REACH = 0.1  # the SD, as a share of the side, over which places share their weight
_NEGLIGIBLE = 0.002  # a group with a smaller share of the kernel is left out
_STRENGTHS = torch.logspace(-4, 4, 33, dtype=torch.float64)  # the prior variance, as a share of the values' own
_LEAST_EVIDENCE = 5.0  # nats by which the features must beat none, since many settings are tuned
_CLEAR_EVIDENCE = 15.0
_LEAST_NOISE = 1e-3  # as a share of the values' variance
_FEWEST_REPEATS = 20  # trials beyond each image's first, from which to measure the noise of one trial


@final
@dataclass(frozen=True)
class Averages:
    """Some values for each image, which sum up its trials.

    Attributes:
        image: (trials): each trial's image, numbered from 0.
        counted: (trials): 1 for a trial that has a part in them, and else 0.
        values: (images, outputs).
        without: (trials, outputs): the values that each trial's image would have without that trial.
    """

    image: Tensor
    counted: Tensor
    values: Tensor
    without: Tensor

    @staticmethod
    def of(
        image: Tensor,
        values: Tensor,
        counted: Tensor | None = None,
        finish: Callable[[Tensor, Tensor], Tensor] = lambda means, counts: means,
    ) -> "Averages":
        """The means of those values (trials, outputs) that are `counted`, after a function of them and their counts."""
        counted = torch.ones_like(values) if counted is None else counted.expand_as(values)
        own = torch.stack([values * counted, counted])
        totals = own.new_zeros(2, int(image.max()) + 1, values.shape[1]).index_add_(1, image, own)
        whole, without = (finish(sums / n.clamp_min(1), n) for sums, n in (totals, totals[:, image] - own))
        return Averages(image, counted.amax(1), whole, without)

    @property
    def counts(self) -> Tensor:
        return torch.bincount(self.image, self.counted)

    def noise(self) -> float:
        """The variance that one trial alone would give the values, by the jackknife. It is 0 if few images repeat."""
        others = (self.counts - 1).clamp_min(0)
        moves = (self.without - self.values[self.image]).square().mean(1)
        spread = (self.counted * moves * others[self.image].square()).sum()
        return float(spread / others.sum()) if others.sum() >= _FEWEST_REPEATS else 0.0


@final
@dataclass(frozen=True)
class Ridge:
    """It predicts how far the values lie from their mean, as features @ `weights` + `offset`.

    `left_out` (trials, outputs) is each trial's prediction from the others.
    """

    weights: Tensor
    offset: Tensor
    left_out: Tensor

    def times(self, factor: Tensor | float, plus: Tensor | float = 0.0) -> "Ridge":
        return Ridge(self.weights * factor, self.offset * factor + plus, self.left_out * factor + plus)


def feature_scales(features: Tensor, widths: Sequence[int]) -> Tensor:
    """Factors that give each feature about the same variance, and each group a total of about 1."""
    sds = features.std(0, correction=0).split(list(widths))
    return torch.cat([(sd.mean() > 1e-6) / ((sd + 0.3 * sd.mean()).clamp_min(1e-6) * len(sd) ** 0.5) for sd in sds])


@final
class Kernel:
    """Some images' features (images, sum of `widths`).

    `units` numbers the images that are left out together. Without it, single trials are left out. `local` lists
    the groups that are one square grid each. Some parts of those may come to matter more than others.
    """

    def __init__(
        self, features: Tensor, widths: Sequence[int], units: Tensor | None, local: Sequence[int] = ()
    ) -> None:
        self._local = local
        self._centre, self._scale = features.mean(0), feature_scales(features, widths)
        self._features, self._widths, self._units = features, list(widths), units
        order = torch.randperm(len(features), generator=torch.Generator().manual_seed(0))
        self._chosen = order[:_MOST_LANDMARKS].sort().values
        self._landmarks = features[self._chosen].sub_(self._centre).mul_(self._scale)
        self._grams = torch.stack([own @ own.T for own in self._landmarks.split(self._widths, 1)])

    def fit(self, averages: Averages) -> Ridge | None:
        """None if the features predict nothing."""
        counts, image = averages.counts, averages.image
        mean = counts @ averages.values / counts.sum().clamp_min(1)
        size = float((counts @ (averages.values - mean).square().mean(1) / counts.sum().clamp_min(1)).sqrt())
        if size < 1e-9 or not self._grams.any():
            return None
        values, noise = (averages.values - mean) / size, averages.noise() / size**2

        def precision(count: Tensor, unexplained: float) -> Tensor:
            return count / (noise + count * (unexplained + _LEAST_NOISE)).clamp_min(1e-12)

        shares, gram, unexplained = self._weigh_groups(values, precision(counts, 0.0))
        components, root = self._components(shares, gram)
        weight = precision(counts, unexplained)
        spectrum, axes = torch.linalg.eigh(components.T @ (components * weight[:, None]))
        shrunk = _STRENGTHS[:, None] / (1 + _STRENGTHS[:, None] * spectrum.clamp_min(0))
        moments = axes.T @ (components.T @ (weight[:, None] * values))
        gains = (shrunk @ moments.square().sum(1) + values.shape[1] * (shrunk / _STRENGTHS[:, None]).log().sum(1)) / 2
        alone = self._alone(values, 1 / precision(counts, 0.0))
        if _log_lik(values, weight) + gains.max() < alone + _LEAST_EVIDENCE:
            return None

        posterior = shrunk[gains.argmax()]
        basis, coefficients = components @ (axes * posterior.sqrt()), axes @ (posterior[:, None] * moments)
        fitted = components @ coefficients
        if self._units is None:
            reach, after = basis.square().sum(1)[image, None], precision(counts[image] - averages.counted, 0.0)[:, None]
            change = after * (averages.without - mean) / size - (weight[:, None] * values)[image]
            left_out = (fitted[image] + reach * change) / (1 + reach * (after - weight[image, None]))
            left_out = torch.where(counts[image, None] > MANY_REPEATS, fitted[image], left_out)
        else:
            left_out = _without_each_unit(self._units, basis, weight, values, fitted)[image]
        dual = torch.linalg.solve_triangular(root.T, coefficients, upper=True)
        factors = self._scale * shares
        weights = torch.cat([own.double().T @ dual for own in self._landmarks.split(4096, 1)]) * factors[:, None]
        return Ridge(weights, dual.sum(0) - self._centre.double() @ weights, left_out).times(size)

    def _weigh_groups(self, values: Tensor, precision: Tensor) -> tuple[Tensor, Tensor, float]:
        """Each feature's share of the kernel, that kernel, and the variance between images that none explains.

        These are variance components on the landmarks, by MacKay's fixed-point rule. Stopping early keeps every
        group in play unless the data speak clearly against it.
        """
        values, noise = values[self._chosen].float(), (1 / precision[self._chosen].clamp_min(1e-6)).float().diag()
        units = None if self._units is None else self._units[self._chosen]
        unseen = [] if units is None else [torch.eye(len(units)), (units[:, None] == units).float()]
        grams = torch.cat([self._grams, *(own[None] for own in unseen)]).flatten(1)
        sizes = torch.tensor([1 / len(self._grams)] * len(self._grams) + [0.15] * len(unseen))
        parts, focus = self._landmarks.split(self._widths, 1), [torch.ones(width) for width in self._widths]
        local: Sequence[int] = ()
        for left in range(_ROUNDS, 0, -1):
            kernel = (sizes @ grams).view_as(noise) + 1
            kernel.diagonal().mul_(1 + 1e-4)  # against rounding
            root = torch.linalg.cholesky(kernel + noise)
            inverse = torch.cholesky_inverse(root)
            dual = inverse @ values
            if left == _LOCAL_ROUNDS:  # a weight for each place could find a pattern in noise, so there must be one
                log_lik = -(values * dual).sum() / 2 - values.shape[1] * root.diagonal().log().sum()
                local = self._local if log_lik > self._alone(values, noise.diagonal()) + _CLEAR_EVIDENCE else ()
            found, expected = torch.stack([dual @ dual.T / values.shape[1], inverse]).flatten(1) @ grams.T
            sizes = sizes * (found / expected.clamp_min(1e-12)).clamp(0.2, 5)
            for group in local:
                if sizes[group] > _NEGLIGIBLE * sizes[: len(parts)].sum():
                    focus[group] = _refocused(parts[group], focus[group], inverse, dual)
                    grams[group] = ((parts[group] * focus[group]) @ parts[group].T).flatten()
        shares, rest = sizes.split([len(self._grams), len(unseen)])
        shares = shares * self._grams.flatten(1).any(1)  # a group that never varies has none
        shares = shares * (shares > _NEGLIGIBLE * shares.sum())
        gram = (shares @ grams[: len(shares)]).view_as(noise)
        by_feature = torch.cat([share * own for share, own in zip(shares, focus, strict=True)])
        return by_feature / gram.diag().mean(), gram / gram.diag().mean(), float(rest.sum())

    def _alone(self, values: Tensor, noise: Tensor) -> float:
        """The log-likelihood with no features. Images that are left out whole may still differ by more than noise."""
        spreads = [0.0] if self._units is None else [0.0, *torch.logspace(-2.5, 0, 41).tolist()]
        return max(_log_lik(values, 1 / (noise + spread)) for spread in spreads)

    def _components(self, factors: Tensor, gram: Tensor) -> tuple[Tensor, Tensor]:
        """Columns (images, landmarks) whose products give the kernel, and the Cholesky factor of the landmarks' own.

        The kernel has a constant. Without one, centred values would give each left-out value away.
        """
        own = kernel = gram.double() + 1
        if len(self._chosen) < len(self._features):
            used = factors.nonzero()[:, 0]
            weighted, centre = (self._landmarks * (factors * self._scale))[:, used].T, self._centre[used]
            kernel = torch.cat([(own[:, used] - centre) @ weighted for own in self._features.split(500)]).double() + 1
        root = torch.linalg.cholesky(own + 1e-7 * own.trace() * torch.eye(len(own)))
        return torch.linalg.solve_triangular(root, kernel.T, upper=False).T, root


def _refocused(grid: Tensor, focus: Tensor, inverse: Tensor, dual: Tensor) -> Tensor:
    """The same rule for the weight of each place on a grid (images, places), pooled over the places near it."""
    side = math.isqrt(len(focus))
    place = (torch.arange(side) + 0.5) / side
    near = (-0.5 * ((place[:, None] - place) / _REACH).square()).exp()
    each = torch.stack([(grid.T @ dual).square().mean(1), (grid * (inverse @ grid)).sum(0)]) * focus
    found, expected = (near @ each.view(2, side, side) @ near).flatten(1).clamp_min(1e-12)
    change: Tensor = found / expected * expected.sum() / found.sum()
    return focus * change.clamp(0.2, 5)


def _log_lik(values: Tensor, precision: Tensor) -> float:
    """That of independent values around 0, up to a constant."""
    seen = precision > 0
    return float(values.shape[1] * precision[seen].log().sum() - precision @ values.square().sum(1)) / 2


def _without_each_unit(units: Tensor, basis: Tensor, weight: Tensor, values: Tensor, fitted: Tensor) -> Tensor:
    """Each image's prediction from the other units. The posterior covariance of `fitted` is `basis @ basis.T`."""
    found, order = torch.empty_like(fitted), units.argsort(stable=True)
    sizes = torch.bincount(units)[units[order]]
    for size in sizes.unique().tolist():
        rows = order[sizes == size].view(-1, size)
        hat = basis[rows] @ basis[rows].mT * weight[rows][:, None]
        found[rows] = torch.linalg.solve(torch.eye(size) - hat, fitted[rows] - hat @ values[rows])
    return found
