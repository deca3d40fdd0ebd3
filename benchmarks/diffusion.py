"""Fits each person of the dot-motion data with pixeldrift and with PyDDM, and compares times and likelihoods.

python benchmarks/diffusion.py DATA_FOLDER

Both fit all trials, with a drift that is linear in coherence, a start bias, t0 and lapses.
PyDDM has no drift variability, so its model is ddm-simple.
Our time is the whole command's; PyDDM's is its optimiser's alone, at its default grid. Each fit is then scored
by one exact likelihood, and by PyDDM's own, which averages five drifts where they vary.
"""

import argparse
import logging
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyddm
import torch
from common import command

import pixeldrift as pxd
from pixeldrift.decision import MODELS
from pixeldrift.decision.observed import Windowed

NAMES = ["base", "slope", "a", "z", "t0", "lapse", "sv"]
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(5)


def their_model(longest, **values):
    return pyddm.gddm(
        drift=lambda base, slope, sv, side, coherence, node: side * (base + slope * coherence) + sv * node,
        bound=lambda a: a / 2,
        starting_position=lambda z: 2 * z - 1,
        nondecision="t0",
        mixture_coef="lapse",
        parameters=values,
        conditions=["side", "coherence", "node"],
        choice_names=("right", "left"),
        T_dur=longest,
    )


def their_sample(trials):
    table = trials[["rt", "side", "coherence"]].assign(right=trials["response"] == "right", node=0)
    return pyddm.Sample.from_pandas_dataframe(table, "rt", "right", choice_names=("right", "left"))


class VariableLoss(pyddm.LossLikelihood):
    def loss(self, model):
        total = 0
        for key, (rights, lefts, _) in self.hist_indexes.items():
            solved = [model.solve({**dict(key), "node": node}) for node in NODES]
            for name, places in [("right", rights), ("left", lefts)]:
                total -= np.log(np.average([each.pdf(name)[places] for each in solved], 0, WEIGHTS).clip(1e-300)).sum()
        return total


def their_fit(trials, longest, method):
    ranges = [(-1, 2), (0, 50), (0.5, 3.5), (0.25, 0.75), (0.1, 0.5), (0.0001, 0.1), 0]
    model, loss = their_model(longest, **dict(zip(NAMES, ranges, strict=True))), pyddm.LossLikelihood
    pyddm.fit_adjust_model(their_sample(trials), model, fitting_method=method, lossfunction=loss, verbose=False)
    fitted = dict(zip(model.get_model_parameter_names(), map(float, model.get_model_parameters()), strict=True))
    aliases = {"nondectime": "t0", "umixturecoef": "lapse"}
    return {"sv": 0.0} | {aliases.get(name, name): value for name, value in fitted.items()}


def our_values(run):
    found, coherence = (
        run.parameters.set_index("parameter")["estimate"],
        run.trials.query("split != 'excluded'")["coherence"],
    )
    slope = found["drift[coherence]"]
    return {
        "base": found["drift"] - slope * coherence.mean(),
        "slope": slope,
        **{name: found.get(name, 0.0) for name in NAMES[2:]},
    }


def exact(values, trials, window):
    def tensor(numbers):
        return torch.tensor(np.asarray(numbers, dtype=float))

    drift = tensor(np.outer(trials["side"] * (values["base"] + values["slope"] * trials["coherence"]), [-1, 1]))
    parameters = {name: tensor([values[name]]) for name in ("a", "z", "t0", "sv")}
    model = Windowed(MODELS["ddm"], drift, parameters, *tensor([values["lapse"], *window]))
    return model.log_density(tensor(trials["rt"]), tensor(trials["response"] == "right").long()).sum().item()


def by_pyddm(values, trials, longest):
    model = their_model(longest, **values)
    return -VariableLoss(
        their_sample(trials), required_conditions=model.required_conditions, dt=model.dt, T_dur=longest
    ).loss(model)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    np.random.seed(0)  # noqa: NPY002 (PyDDM draws from the global generator)
    fits = {}
    with tempfile.TemporaryDirectory() as folder:
        for decision in ("ddm", "ddm-simple"):
            settings = ["--encoder", "none", "--decision", decision, "--vary", "drift=coherence", "--pooling", "none"]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            cost = command(
                "fit", options.data / "dot-motion" / "trials.csv", *settings, "--out", Path(folder) / decision
            )
            cohort, used = (
                pxd.load(Path(folder) / decision),
                sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before,
            )
            fits[f"pixeldrift {decision}"] = (
                cost.seconds,
                used,
                {person: our_values(cohort[person]) for person in cohort},
            )
        trials = cohort.trials.assign(side=cohort.trials["target"].map({"right": 1, "left": -1}).fillna(0))
    window = next(iter(cohort.record["data"]["rt_windows"].values()))
    fitted = dict(list(trials.query("split != 'excluded'").groupby("participant")))
    for method in ("differential_evolution", "simplex"):
        started, used = time.perf_counter(), time.process_time()
        values = {person: their_fit(own, window[1], method) for person, own in fitted.items()}
        fits[f"PyDDM {method}"] = (
            time.perf_counter() - started,
            time.process_time() - used,
            values,
        )
    rows = {
        name: {
            "seconds": seconds,
            "CPU seconds": used,
            "times our ddm's": seconds / fits["pixeldrift ddm"][0],
            "fitted": sum(exact(values[person], fitted[person], window) for person in values),
            "fitted, by PyDDM": sum(by_pyddm(values[person], fitted[person], window[1]) for person in values),
        }
        for name, (seconds, used, values) in fits.items()
    }
    print(f"Total log-likelihoods of {sum(map(len, fitted.values())):,} trials:")
    print(pd.DataFrame(rows).T.round(1).to_string())
