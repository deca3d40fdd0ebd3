"""From coefficients to linear predictors, and from those to each trial's distribution of responses and RTs."""

from typing import final

import torch
from torch import Tensor, nn
from torch.nn import functional

from pixeldrift.decision.base import COURSE, FRAME, KNOTS, OFFERED, PULSE, SPACING, Parameters, TimedModel, centred
from pixeldrift.decision.observed import Censored, Observed, Untimed, Windowed
from pixeldrift.model.columns import leading
from pixeldrift.model.defaults import RATES
from pixeldrift.model.sampled import weight_of
from pixeldrift.model.spec import DISTRACTOR, IMAGE, MATCH, MISMATCH, Readout, Spec
from pixeldrift.model.tensors import TrialTensors


def towards_second(offered: Tensor) -> Tensor:
    """(..., K): -1 for the first of two responses on offer, 1 for the second, and 0 for any that is not on offer."""
    return offered * torch.where(offered.cumsum(-1) > 1, 1, -1)


@final
class Regression(nn.Module):
    """The design matrix is sparse, with the same pattern on every trial.

    An *entry* is one of the places that can be filled: it multiplies one coefficient, and adds to one of a trial's
    linear predictors. Tensors here have trials on their last axis, along which the arithmetic is fastest.

    Attributes:
        places: For each kind of predictor, its rows. A drift, a start and a bias have one for each response.
        coefficient, response: For each entry, its coefficient, and its response or else -1.
    """

    coefficient: Tensor
    response: Tensor
    _column: Tensor
    _factor: Tensor
    _sums: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec, model, choices = spec, spec.model, len(spec.labels)
        self._weights = [weight_of(column) for column in spec.samples]
        used = {coefficient.predictor for coefficient in spec.coefficients}
        widths = {name: 1 for name in [*model.coordinates, *RATES, "gain", *self._weights] if name in used} | {
            "drift": choices
        }
        widths |= dict.fromkeys(model.starts if used & {*model.starts} else (), choices)
        widths |= {name: choices for name in ("bias", PULSE) if name in used}
        readout = spec.readout or Readout()
        widths |= {KNOTS: readout.steps * choices} if readout.steps else {}
        ends = torch.tensor(list(widths.values())).cumsum(0).tolist()
        self.places = {name: slice(end - width, end) for (name, width), end in zip(widths.items(), ends, strict=True)}

        # An entry's value is a column of the design times a factor: 1, whether a response is or is not the target,
        # whether it is the distractor, or an output of the encoder. See `entries` for their order.
        entries, column = [], 0
        for index, own in enumerate(spec.coefficients):
            first, column = self.places[own.predictor].start, column + (own.role != IMAGE)
            if own.role is None or isinstance(own.role, int):
                entries.append((index, -1 if own.role is None else own.role, first + (own.role or 0), column, 0))
                continue
            for k in range(choices):
                factor = 1 + choices * [MATCH, MISMATCH, DISTRACTOR, IMAGE].index(own.role)
                factor += k * readout.width + own.output if own.role == IMAGE else k
                entries.append((index, k, first + k, column * (own.role != IMAGE), factor))
                # A weight on one of a recurrent encoder's outputs is that on its whole course.
                for step in range(readout.steps if own.role == IMAGE and own.output < readout.plain else 0):
                    place = self.places[KNOTS].start + step * choices + k
                    entries.append((index, k, place, 0, factor + (readout.channels + step) * readout.outputs))
        coefficient, response, predictor, columns, factors = torch.tensor(entries).T
        sums = functional.one_hot(predictor, ends[-1]).T.double()
        buffers = {"coefficient": coefficient, "response": response, "_column": columns, "_factor": factors}
        for name, values in {**buffers, "_sums": sums}.items():
            self.register_buffer(name, values.contiguous(), persistent=False)

    def match(self, trials: TrialTensors, evidence: Tensor | None) -> Tensor:
        """(trials, K): how far each response has the role `MATCH`."""
        readout = self.spec.readout
        return (
            leading(evidence, trials.offered, readout)
            if readout and readout.leads and evidence is not None
            else trials.match
        )

    def entries(self, trials: TrialTensors, evidence: Tensor | None) -> Tensor:
        """(entries, trials), from some trials and the encoder's evidence (trials, K, outputs)."""
        design, match = trials.design, self.match(trials, evidence)
        one = torch.ones_like(match[:, :1]).T
        factors = [
            one,
            match.T,
            1 - match.T,
            trials.distractor.T,
            *([] if evidence is None else [evidence.flatten(1).T]),
        ]
        return torch.cat([one, design.T]).index_select(0, self._column) * torch.cat(factors).index_select(
            0, self._factor
        )

    def predictors(self, coefficients: Tensor, entries: Tensor) -> Tensor:
        """(predictors, draws, trials), from each trial's own coefficients (coefficients, draws, trials)."""
        terms = coefficients.index_select(0, self.coefficient) * entries[:, None]
        return (self._sums @ terms.flatten(1)).view(-1, *terms.shape[1:])

    def split(self, predictors: Tensor, offered: Tensor | None) -> dict[str, Tensor]:
        """Each kind of predictor (..., 1 or K), as the decision model takes it. A bias becomes a head start."""
        model, fixed = self.spec.model, self.spec.fixed
        sizes = [place.stop - place.start for place in self.places.values()]
        own = {name: part.movedim(0, -1) for name, part in zip(self.places, predictors.split(sizes), strict=True)}
        for name in fixed:
            if floor := model.floor(name):  # the predictor is that of the parameter itself, and not of the difference
                own[name] = (own[name].exp() - own[floor].exp()).clamp_min(1e-3).log()
        if "bias" in own:
            own["bias"] = centred(model.lead(centred(own["bias"], offered), own), offered)
        return own

    def parameters_of(self, predictors: Tensor, offered: Tensor | None) -> Parameters:
        """Everything on its natural scale, as (..., 1 or K): the decision model's, the rates, `evidence` and more.

        `offered` (trials, K) is as in `TrialTensors`. It is passed over unless the model limits the responses.
        """
        model, offered = self.spec.model, offered if self.spec.offered else None
        own = self.split(predictors, offered)
        found = {name: own[name].sigmoid() for name in RATES if name in own}
        found["evidence"] = own["drift"] * own["gain"].exp() if "gain" in own else own["drift"]
        offered = None if offered is None else offered.expand_as(own["drift"])
        found |= {} if offered is None else {OFFERED: offered}
        found |= {PULSE: own[PULSE]} if PULSE in own else {}
        if self._weights:
            weights = torch.cat([own[name] for name in self._weights], -1)
            found["weights"] = weights * own["gain"].exp() if "gain" in own else weights
        if self.spec.readout and KNOTS in own:
            steps = own[KNOTS].unflatten(-1, (self.spec.readout.steps, -1))
            knots = (
                steps * towards_second(torch.ones_like(own["drift"]) if offered is None else offered)[..., None, :]
            ).sum(-1)
            found[KNOTS] = knots * own["gain"].exp() if "gain" in own else knots
            found[SPACING] = torch.full_like(own["t0"], self.spec.readout.spacing)
        starts = [own.get(name) for name in model.starts]
        if "bias" in own:
            starts[0] = own["bias"] if starts[0] is None else starts[0] + own["bias"]
        start = None
        if starts[0] is not None:
            parts = [torch.zeros_like(starts[0]) if part is None else part for part in starts]
            start = torch.stack([part.movedim(-1, 0) for part in parts]).movedim((0, 1), (-1, -2))
            start = start if offered is None else model.starts_among(start, offered)
        coordinates = torch.cat([predictors[:0], *(own[name].movedim(-1, 0) for name in model.coordinates)])
        return model.constrain(coordinates.movedim(0, -1), start) | found

    def distribution(
        self, parameters: Parameters, low: Tensor, high: Tensor, samples: Tensor | None = None
    ) -> Observed:
        """The distribution that those give, in an RT window. A model of `samples` needs those of `TrialTensors`."""
        model, own = self.spec.model, dict(parameters)
        if self._weights:
            assert samples is not None
            own[COURSE] = torch.einsum("...tc,tfc->...tf", own.pop("weights"), samples[..., 1:])
            own[FRAME] = samples[:, 1, :1].expand_as(own["t0"])
        evidence, lapse, omission = own.pop("evidence"), own.pop("lapse")[..., 0], own.pop("omission", None)
        drift = model.drifts_among(evidence, own[OFFERED]) if self.spec.offered else model.drifts(evidence)
        if not isinstance(model, TimedModel):
            return Untimed(model, drift, own, lapse)
        if omission is None:
            return Windowed(model, drift, own, lapse, low, high, open_ended=bool(self._weights))
        return Censored(
            model, drift, own, lapse, low, high, omission[..., 0], self.spec.withheld, open_ended=bool(self._weights)
        )

    def log_lik(self, coefficients: Tensor, trials: TrialTensors, evidence: Tensor | None) -> Tensor:
        """(draws, trials), from each trial's own coefficients (coefficients, draws, trials)."""
        return self.log_lik_at(self.predictors(coefficients, self.entries(trials, evidence)), trials)

    def log_lik_at(self, predictors: Tensor, trials: TrialTensors) -> Tensor:
        """(draws, trials), from the linear predictors."""
        distribution = self.distribution(
            self.parameters_of(predictors, trials.offered), trials.low, trials.high, trials.samples
        )
        return distribution.log_density(trials.rt, trials.response)
