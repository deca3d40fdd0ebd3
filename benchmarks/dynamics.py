"""Models with dynamics on real data: monkeys against PyDDM, faces against the published fit, and two conflict tasks.

    python benchmarks/dynamics.py DATA_FOLDER OUT_FOLDER roitman|faces|flanker|simon|recovery

`recovery` fits simulated people, and needs the folder that `flanker` wrote. Times are CPU times on one thread.
A fit's includes its report, but not Python's start.
"""

import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize

import pixeldrift as pxd
from pixeldrift.analysis.behaviour import conditional_accuracy, congruency
from pixeldrift.analysis.recovery import summarise_recovery
from pixeldrift.decision import decision_model
from pixeldrift.decision.base import COURSE, FRAME
from pixeldrift.inference.sampler import EFFORTS
from pixeldrift.report.dynamics import delta_plots_by_person
from pixeldrift.runs.checking.dynamics import both_kernels
from pixeldrift.trials.splits import SPLITS


def tensor(values):
    return torch.tensor(np.asarray(values), dtype=torch.float64)


def timed_fit(trials, out, **options):
    started = time.process_time()
    run = pxd.fit(trials, encoder="none", out=out, overwrite=True, quiet=True, **options)
    print(f"{out.name}: {time.process_time() - started:.0f} s. {run.verdict}")
    rows = run.parameters.groupby("parameter", sort=False).last()  # the population's, if there is one
    print(rows.drop(columns="participant").round(3), flush=True)
    return run, rows["estimate"]


def modelled(run, trials):
    return next(run._predictions(trials, torch.device("cpu"), pxd.progress.Progress()))[2].within(trials.rows(*SPLITS))


def maximum(log_lik, start):
    """The maximum likelihood, its parameters, and the time taken."""

    def loss(values):
        own = tensor(values).requires_grad_()
        value = -log_lik(own)
        return value.item(), torch.autograd.grad(value, own)[0].numpy()

    started = time.process_time()
    best = minimize(loss, start, jac=True, method="L-BFGS-B")
    return -best.fun, best.x.round(3), time.process_time() - started


def roitman(data, out):
    import pyddm

    table = pd.read_csv(data / "roitman" / "trials.csv").query("participant == 1 and 0.1 < rt < 1.65")
    levels, which = np.unique(table["coherence"], return_inverse=True)
    model = decision_model("ddm-simple", "exponential", leak=True)

    def log_lik(values):
        """PyDDM's model exactly: 2% of trials are lapses, even over 2 s."""
        slope, leak, a, collapse, t0 = values[:, None]
        parameters = {"a": a.exp(), "z": tensor([0.5]), "t0": t0 / 10, "leak": leak, "collapse": collapse.exp()}
        drift = slope * tensor(np.outer(levels, [-1, 1]))
        solved, own = model.solved(drift, parameters)
        own["row"] = own["row"][which]
        density = solved.log_density(tensor(table["rt"]), torch.tensor(table["correct"].to_numpy()), drift[which], own)
        return (0.98 * density.exp() + 0.02 / 4).log().sum()

    def scored(slope, leak, a, collapse, t0):
        return f"{log_lik(tensor([slope, leak, np.log(a), np.log(collapse), 10 * t0])):.1f}"

    options = {"decision": "ddm-simple", "bound": "exponential", "leak": True, "formula": "drift ~ 0 + coherence"}
    found = timed_fit(table, out / "roitman", rt_range=(0.1, 1.65), fix={"z": 0.5, "lapse": 0.0155}, **options)[1]
    print("Our posterior means:", scored(*found[["drift[coherence]", "leak", "a", "collapse", "t0"]]))
    print("Maximum likelihood by our solver:", maximum(log_lik, [5.0, 0.0, 0.7, -1.0, 2.0]), flush=True)

    theirs = pyddm.gddm(
        drift=lambda coherence, slope, leak, x: slope * coherence - leak * x,
        bound=lambda first, collapse, t: first * np.exp(-collapse * t),
        nondecision="t0",
        parameters={"slope": (-20, 20), "leak": (-5, 5), "first": (0.5, 10), "collapse": (0.1, 10), "t0": (0, 0.5)},
        conditions=["coherence"],
    )
    sample = pyddm.Sample.from_pandas_dataframe(table[["rt", "correct", "coherence"]], "rt", "correct")
    started = time.process_time()
    theirs.fit(sample, verbose=False)
    own = dict(zip(theirs.get_model_parameter_names(), map(float, theirs.get_model_parameters()), strict=True))
    exact = scored(own["slope"], own["leak"], 2 * own["first"], own["collapse"], own["nondectime"])
    print(f"PyDDM: {time.process_time() - started:.0f} s, {own}, {exact}; on its grid {-theirs.fitresult.value():.1f}")


def faces(data, out):
    folder = data / "face-kernels"
    trials = pxd.read_trials(folder / "trials.csv", samples=folder / "samples.csv", rt_range=(0.1, 5))
    model, samples = decision_model("ddm-full", zeros=["sv", "sz"], sampled=True), trials.samples
    values, rt = tensor(samples.courses(list(samples.names), 5)), tensor(trials.frame["rt"])
    second = torch.tensor((trials.frame["response"] == "2").to_numpy()).long()

    def log_lik(own):
        parameters = {"a": own[3:4], "z": tensor([0.5]), "t0": own[4:5], "st0": own[5:], FRAME: tensor([samples.frame])}
        return model.log_density(
            rt, second, torch.zeros(len(rt), 2).double(), parameters | {COURSE: values @ own[:3]}
        ).sum()

    print("At the published values:", log_lik(tensor([3.685, -0.196, 0.951, 2 * 0.943, 0.411, 0.072])).item())
    run, found = timed_fit(trials, out / "faces", decision="ddm-full", fix={"z": 0.5, "sv": 0, "sz": 0})
    found = found[["drift[f1]", "drift[f2]", "drift[f3]", "a", "t0", "st0"]].to_numpy()
    print("At our posterior means, without lapses:", log_lik(tensor(found)).item())
    print("Maximum likelihood by our solver:", maximum(lambda own: log_lik(own * tensor(found)), np.ones(6))[::2])
    for name, (real, drawn) in both_kernels(modelled(run, trials), trials).items():
        scores = (real["difference"] - drawn["difference"]) / real["se"]
        print(name, f"r = {real['difference'].corr(drawn['difference']):.2f}, RMS {scores.pow(2).mean() ** 0.5:.1f} SE")


def conflict(task, data, out):
    trials, runs = pxd.read_trials(data / "conflict" / "trials.csv", where=f"task={task}"), []
    rival = {"decision": "dual-route", "vary": ["start=congruency", "drift=congruency"]}
    for options in ({"decision": "dmc", "fix": {"z": 0.5}}, rival):
        runs.append(timed_fit(trials, out / f"{task}-{options['decision']}", **options)[0])
        real = trials.frame.iloc[trials.rows(*SPLITS)]
        tables = real, modelled(runs[-1], trials).replay(trials.frame, 100_000)
        for own in tables:
            plot = delta_plots_by_person(own).groupby("quantile")["rt_effect"].mean()
            print("Delta plot (ms), data and then model:", (1000 * plot).round().tolist())
        for kind in ("congruent", "incongruent"):
            one, other = (conditional_accuracy(own[congruency(own) == kind])["accuracy"] for own in tables)
            print(f"Accuracy by quintile, {kind}: largest miss {(one - other).abs().max():.3f}")
    print(pxd.compare(runs).tables["comparison"].round(4))


PEOPLE, TRIALS = 12, 600
SIMPLE = {"a": 2.4, "z": 0.5, "t0": 0.3}
KNOWN = {  # the options of a fit, and the middle of the people that it is tried on
    "linear": ({"decision": "ddm-simple", "bound": "linear"}, SIMPLE | {"collapse": 0.5}),
    "exponential": ({"decision": "ddm-simple", "bound": "exponential"}, SIMPLE | {"collapse": 0.8}),
    "leak": ({"decision": "ddm-simple", "leak": True}, SIMPLE | {"a": 1.5, "leak": 1.5}),
    "ddm-full": ({"decision": "ddm-full"}, SIMPLE | {"a": 1.4, "sv": 0.8, "sz": 0.4, "st0": 0.04}),
    "lca": ({"decision": "lca"}, {"b": 1.2, "t0": 0.3, "leak": 3.0, "inhibition": 3.0}),
}


def known_people(options, middle, generator):
    """Their trials, and their parameters. They differ by two thirds of what the default priors expect."""
    model = decision_model(options["decision"], options.get("bound", "flat"), options.get("leak", False))
    links = {"log": torch.log, "logit": torch.logit, "identity": torch.clone}
    centre = torch.stack([links[model.link(name)](tensor(middle[name])) for name in model.coordinates])
    noise = torch.randn(PEOPLE, len(centre) + 1, generator=generator).double()
    values = model.constrain(centre + noise[:, 1:] * tensor(list(model.coordinates.values())) * 2 / 3)
    values = {name: values[name] for name in model.coordinates}
    person, level = torch.arange(PEOPLE).repeat_interleave(TRIALS), tensor([-1, 2] * (PEOPLE * TRIALS // 2))
    slope = 1 + 0.25 * noise[:, :1]
    drift = (slope[person] * level[:, None]) * tensor([-1, 1]) + 3 * (not model.relative)
    rt, response = model.sample(drift, {name: own[person] for name, own in values.items()}, generator)
    table = pd.DataFrame(
        {"participant": person + 1, "level": level, "rt": rt, "response": np.array(["a", "b"])[response]}
    )
    truth = pd.DataFrame({name: own[:, 0] for name, own in values.items()}, range(1, PEOPLE + 1)).stack()
    return table[table["rt"] < 10], truth.rename("truth")


def recovery(data, out):
    EFFORTS["auto"] = replace(EFFORTS["auto"], usual=500, most=500)  # which is enough for posterior means
    for name in sys.argv[4:] or [*KNOWN, "dmc"]:
        if name == "dmc":
            print(pxd.recover(out / "flanker-dmc", repeats=1, quiet=True).tables["recovery"].round(3))
            continue
        table, truth = known_people(*KNOWN[name], torch.Generator().manual_seed(0))
        run = pxd.fit(table, encoder="none", vary="drift=level", rt_range=(0.1, 10), quiet=True, **KNOWN[name][0])
        print(name, run.verdict.checks[0].text[:90], time.process_time())
        print(summarise_recovery(run.parameters.join(truth, on=["participant", "parameter"], how="inner")).round(3))


if __name__ == "__main__":
    torch.set_num_threads(1)
    parts = {"roitman": roitman, "faces": faces, "recovery": recovery}
    parts |= {task: partial(conflict, task) for task in ("flanker", "simon")}
    parts[sys.argv[3]](Path(sys.argv[1]), Path(sys.argv[2]))
