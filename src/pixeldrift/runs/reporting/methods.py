"""A fit's Methods paragraph, and the settings that applied to it."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from pixeldrift.encoders.mst import MST
from pixeldrift.errors import counted
from pixeldrift.model.describing import Model
from pixeldrift.model.hierarchy import LKJ
from pixeldrift.model.spec import Spec
from pixeldrift.report.results import Results
from pixeldrift.trials.trials import Trials

Record = Mapping[str, Any]

# For each decision model: its name, and the work to cite for it.
_MODELS = {
    "lba": ("the linear ballistic accumulator", "lba"),
    "lba-truncated": ("the linear ballistic accumulator with positive rates", "lba"),
    "ddm": ("the diffusion decision model with drift variability", "ddm"),
    "ddm-simple": ("the diffusion decision model", "ddm"),
    "ddm-full": ("the diffusion decision model with variability in drift, start and non-decision time", "ddm"),
    "dmc": ("the diffusion model for conflict tasks", "dmc"),
    "rdm": ("the racing diffusion model", "rdm"),
    "dual-route": ("the racing diffusion model with automatic impulses", "rdm"),
    "lca": ("an approximation to the leaky competing accumulator", "lca"),
    "choice": ("a softmax model of choice", ""),
}
_TRAINED = {
    "scratch": "was trained from scratch on the training trials' behaviour",
    "fine-tuned": "was fine-tuned on the training trials' behaviour",
    "frozen": "was frozen, and only its readout was fitted to behaviour",
}


def model_name(spec: Spec) -> str:
    more = [*[f"bounds that collapse {spec.bound}ly"] * (spec.bound != "flat"), *["a leak"] * spec.leak]
    return _MODELS.get(spec.decision, (f"the model '{spec.decision}'",))[0] + f", with {' and '.join(more)}" * bool(
        more
    )


def describe_data(results: Results, trials: Trials) -> None:
    results.add_methods(f"{'The data are simulated. ' * bool(results.simulated)}{trials.describe()}")


def describe_model(results: Results, spec: Spec, record: Record, people: str) -> None:
    """`people` says whom one such model was fitted to."""
    model, source = Model(spec), _MODELS.get(spec.decision, ("", ""))[1]
    cited = f" ({results.cite(source)})" if source else ""
    lapses = "" if spec.fixed.get("lapse") == 0 else ", mixed with a share of random guesses"
    observed = "choices and response times" if spec.timed else "choices"
    results.add_methods(f"We fitted {model_name(spec)}{cited}{lapses}, to the {observed} of {people}.")
    if spec.timed:
        ends = "Trials with no response by the deadline were censored" * spec.deadline
        results.add_methods(f"{ends or 'The likelihood was conditioned on a response inside the RT window'}.")
    if spec.canvas:
        results.add_methods(_encoder(results, spec, record))
    results.add_methods(f"The model was: {'; '.join(model.equations)}.")
    results.add_methods(" ".join(model.notes))


def describe_priors(results: Results, spec: Spec) -> None:
    """Parameters with the same prior are listed together."""
    shared: dict[str, list[str]] = {}
    for name, prior in Model(spec).priors.items():
        shared.setdefault(prior, []).append(name)
    priors = "; ".join(f"{prior} for {', '.join(names)}" for prior, names in shared.items())
    if sum(bool(own.between) for own in spec.coefficients) > 1:
        priors += f"; and LKJ({LKJ:g}) for the correlations between people's effects ({results.cite('lkj')})"
    results.add_methods(f"The priors were {priors}.")


def describe_inference(results: Results, record: Record, fitted: int) -> None:
    """`fitted` counts the trials that the posterior is given."""
    settings, found = record["settings"], record["diagnostics"]["sampler"]
    text = f"We sampled the posterior of {fitted:,} {'training ' * (settings['recipe'] == 'paper')}trials by "
    text += f"Hamiltonian Monte Carlo ({results.cite('hmc')}), in {found['chains']} chains of {found['sweeps']:,} draws"
    if found["trials_used"] < fitted:
        text += (
            f", on a weighted subset of {found['trials_used']:,} trials ({results.cite('coresets')}) whose "
            f"log-likelihood followed that of all to within an SD of {found['coreset_error']:.2f} nats"
        )
    results.add_methods(
        f"{text}. Among the fixed effects and SDs, the smallest bulk effective sample size was "
        f"{found['effective_draws']:,.0f} and the largest R-hat was {found['r_hat']:.2f} ({results.cite('r_hat')})."
        + " The chains had not converged."
        * (not found["mixed"])
    )
    results.add_methods(
        f"We report posterior means with equal-tailed {100 * settings['interval']:g}% credible intervals. "
        f"The random seed was {settings['seed']}."
    )


def _encoder(results: Results, spec: Spec, record: Record) -> str:
    assert spec.canvas is not None
    name = f"the encoder '{spec.encoder}'"
    if spec.encoder == MST:
        name = f"a fixed model of the motion pathway, built on motion energy ({results.cite('motion')})"
    elif "resnet" in spec.encoder:
        name += f" ({results.cite('resnet')})"
    trained = _TRAINED.get(record["training"]["route"], "was fixed, and only its readout was fitted to behaviour")
    return (
        f"As in the visual accumulator model ({results.cite('vam')}), each stimulus was shown at {spec.canvas.size} by "
        f"{spec.canvas.size} pixels to {name}, which gave the evidence for each response. It {trained}."
    )


def settings_table(record: Record, spec: Spec) -> pd.DataFrame:
    """`setting` and `value`: the options that had an effect, as they turned out, and the facts that the page quotes."""
    rows = [(name, str(value)) for name, value in _applied(record, spec) if value not in (None, "", [], (), {})]
    return pd.DataFrame(rows, columns=["setting", "value"])


def _applied(record: Record, spec: Spec) -> Iterator[tuple[str, object]]:
    settings, data, training = record["settings"], record["data"], record.get("training", {})
    yield from [("decision", spec.decision), ("encoder", spec.encoder)]
    yield from [("bound", spec.bound)] * (spec.bound != "flat") + [("leak", "yes")] * spec.leak
    yield from ((name, "; ".join(settings[name])) for name in ("formula", "vary"))
    yield from ((f"{name} {key}", value) for name in ("prior", "fix") for key, value in settings[name].items())
    if spec.canvas:
        yield from [("image size", spec.canvas.size), ("background", spec.canvas.background)]
        yield from [("distinct stimuli", record["images"]["distinct"]), ("training", training.get("route"))]
        yield from [("from image", ", ".join(settings["from_image"]))]
        yield from [("share", settings["share"])] * (spec.encoder == MST)
    if history := training.get("history"):
        yield from [("recipe", settings["recipe"]), ("epochs", history["last"])]
        yield "augment", "yes" if settings["augment"] else "no"
    yield from ((name, settings[name]) for name in ("inference", "interval", "seed"))
    for name, value in record["reading"].items():
        if name not in ("copies", "offers"):
            yield name.replace("_", " "), ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
    yield from [
        ("rows in the table", data["rows"]),
        ("modelled trials", data["rows"] - data["splits"].get("excluded", 0)),
    ]
    yield from ((f"{split} trials", count) for split, count in data["splits"].items())
    yield from ((f"excluded: {reason}", count) for reason, count in data["excluded"].items())
    yield "people", len(data["rt_windows"])
    for side, ends in zip(["start", "end"], zip(*data["rt_windows"].values(), strict=True), strict=True):
        yield from [
            (f"RT windows {side} (s)", " to ".join(f"{own:.4g}" for own in sorted({min(ends), max(ends)})))
        ] * spec.timed
    for name, value in record["diagnostics"].get("sampler", {}).items():
        yield f"sampler: {name.replace('_', ' ')}", round(value, 4) if isinstance(value, float) else value
    yield from [("data SHA-256", data["sha256"]), ("pixeldrift", record["package_version"])]
    yield "computed", training and f"in {training['seconds']} s on {training['device']}"


def people_in(spec: Spec) -> str:
    people = counted(len(spec.windows), "person", "people")
    return f"{people}, in one hierarchical model" if len(spec.windows) > 1 else people
