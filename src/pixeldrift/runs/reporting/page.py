"""The page of one fit, with its tables and figures."""

import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from pixeldrift.analysis.behaviour import congruency
from pixeldrift.analysis.verdict import Verdict
from pixeldrift.encoders.mst import MST
from pixeldrift.io.calls import Call
from pixeldrift.model.describing import Model
from pixeldrift.model.sampled import weight_of
from pixeldrift.model.spec import POPULATION, Spec
from pixeldrift.report import behaviour, dynamics, evaluation, model
from pixeldrift.report.meanings import Quantity, findings
from pixeldrift.report.page.document import Block, data_url
from pixeldrift.report.results import Results
from pixeldrift.runs.checking.by_image import which_images
from pixeldrift.runs.checking.conditions import choose_conditions
from pixeldrift.runs.checking.dynamics import both_kernels, mean_course
from pixeldrift.runs.fitter import Fit
from pixeldrift.runs.reporting import methods
from pixeldrift.runs.reporting.people import add_everyone, main_measures
from pixeldrift.stimuli.images import Stills
from pixeldrift.stimuli.movies import Movies
from pixeldrift.trials.choices import marked_simulated
from pixeldrift.trials.options import column_for
from pixeldrift.trials.splits import SPLITS
from pixeldrift.trials.trials import Trials

_SIMULATED_TRIALS = 60_000
_SAMPLE_STIMULI, _SAMPLE_FRAMES = 12, 30


def fit_page(fit: Fit, record: dict[str, Any], call: Call, nested: bool) -> Results:
    """`record` is the run's run.json. The run is `nested` if it is one of a cohort."""
    spec, settings = fit.model.spec, record["settings"]
    results = begin(call, fit.trials, record, spec, fit.verdict)
    results.nested = nested
    results.add(Block("code", "The model's equations and priors", content=str(Model(spec))), "about")
    results.add_text(_held_out(fit), "trust")
    results.add_table("parameters", fit.summary.parameters)
    add_parameters(results, spec, f"{100 * settings['interval']:g}% credible interval", record["simulated_from"])
    results.add_text(_on_intervals(fit))
    results.add_table("coefficients", fit.summary.coefficients)
    caption = "The regression coefficients on the link scale, with their diagnostics"
    results.show_table("coefficients", fit.summary.coefficients, caption, folded=True)
    _add_behaviour(results, fit)
    if spec.timed:
        _add_time(results, fit)
    if len(spec.windows) > 1:
        bins = int(np.clip((len(fit.predictive.replicates.data) / len(spec.windows)) ** 0.55, 8, 30))
        add_everyone(results, fit.verdict, fit.predictive.replicates.densities("participant", bins))
    if spec.canvas:
        _add_encoder(results, fit)

    results.add_step(
        "See whether these trials can give back known parameters:", Call("recover", {"run": "."}), "recovery"
    )
    if spec.canvas:
        results.add_step("See what the encoder represents:", Call("analyze", {"runs": "."}), "analysis")
    methods.describe_data(results, fit.trials)
    methods.describe_model(results, spec, record, methods.people_in(spec))
    methods.describe_priors(results, spec)
    methods.describe_inference(results, record, len(fit.sample.left_out))
    add_settings(results, record, spec)
    return results


def begin(call: Call, trials: Trials, record: Mapping[str, Any], spec: Spec, verdict: Verdict) -> Results:
    """A page that says what was fitted, and gives the verdict."""
    played = "These trials come from Lost in Migration's simulated player, and not from a person."
    name = methods.model_name(spec)
    results = Results(
        call, f"A fit of {name}", played if record["simulated_from"] else marked_simulated(trials.columns)
    )
    source = "" if record["simulated_from"] else f"The data are {record['data']['source']}. "
    results.add_text(source + trials.describe(), "about")
    seen = f"The encoder '{spec.encoder}' turns each stimulus into evidence." if spec.canvas else "It sees no pixels."
    terms = [f"{term[0]} depends on {' by '.join(term[1:])}" for term in spec.terms if term[1:]]
    results.add_text(f"The model is {name}. {seen}" + f" In it, {'; '.join(terms)}." * bool(terms), "about")
    results.add_verdict(verdict)
    return results


def add_parameters(results: Results, spec: Spec, interval: str, truth: Mapping[str, float] | None) -> None:
    """The population's rows of the table `parameters`, or the only person's: in words, as figures and as a table."""
    table = results.tables["parameters"]
    if len(spec.labels) == 2:  # the first response's row would only mirror the second's
        mirrored = [f"{name}_{spec.labels[0]}" for name in ["bias", *["drift"] * spec.model.relative]]
        table = table[~table["parameter"].str.partition("[")[0].isin(mirrored)]
    group = bool((table["participant"] == POPULATION).any())
    rows = (table[table["participant"] == POPULATION] if group else table).drop(columns="participant")
    results.add_heading("Parameters")
    whose = "These are the means over people like those who took part. " * group
    results.add_text(f"{whose}Each estimate has its {interval} in brackets.")
    results.add(Block("list", content=list(findings(rows))))
    dots = " Grey dots are people, who are not independent observations if they were pooled." * group
    for name, what in [("effects", "Differences and slopes"), ("parameters", "Estimates")]:
        if figure := model.estimates(table, effects=name == "effects"):
            results.add_figure(name, figure, f"{what}, each with its {interval}.{dots}")
    terms = [[term[0], *(spec.variables[name].column for name in term[1:])] for term in spec.terms]
    terms += [[spec.model.aliases[term[0]], *term[1:]] for term in terms if term[0] in spec.model.aliases]
    shown = rows.assign(meaning=[Quantity(name).meaning(terms) for name in rows["parameter"]])
    if truth:
        shown.insert(4, "simulated_with", shown["parameter"].map(truth))
        results.add_table("simulated_with", shown[["parameter", "simulated_with"]].dropna())
    results.show_table("parameters", shown, f"Each parameter, with its {interval} and what it means")


def add_settings(results: Results, record: Mapping[str, Any], spec: Spec) -> None:
    results.add_table("settings", table := methods.settings_table(record, spec))
    results.show_table("settings", table, "The settings that applied", "methods", folded=True)


def _held_out(fit: Fit) -> str:
    """Which trials each kind of check uses."""
    trials, split = fit.trials, fit.comparison.split
    text = (
        f"The checks that ask for a match simulate the {fit.predictive.which} trials from the posterior. Those against "
        f"another model, and by image, use the {split} trials"
        + ", as predicted by a fit without them"
        * (split == "test")
    )
    if not fit.model.spec.canvas or isinstance(trials.stimuli, Movies):
        return f"{text}."
    share, column = trials.share_of_new_images(split), trials.options.held_out_column
    if share > 0.99:
        return (
            f"{text}. They show new images, which training never saw"
            + f", and new values of '{column}'" * bool(column)
            + "."
        )
    known = "Some of them show" if share >= 0.01 else "They show"
    return f"{text}. {known} images that training saw, so for a test on new images use --hold-out images."


def _on_intervals(fit: Fit) -> str:
    """The units, and what the intervals allow for."""
    spec, readout = fit.model.spec, fit.model.spec.readout
    noise = "the drift's SD between trials" if spec.decision.startswith("lba") else "the noise within a trial"
    parts = [f"Thresholds and drifts are in units of {noise}." if spec.timed else "Drifts and biases are in log odds."]
    if readout and readout.channels > 1:
        parts.append("The image moves each response's start, so those are averages. trials.csv has each trial's.")
    if fit.encoded.training.leakage:
        parts.append(
            "The intervals allow for uncertainty in the scale and offset of the drifts, and count the trials that the "
            "encoder learned from for less."
        )
    elif fit.encoded.training.history:
        parts.append("The paper's recipe takes the drifts as known, so these intervals are too narrow.")
    elif spec.frames:
        parts.append(
            "The intervals take the readout of the frames as given, with as much noise as it has on new trials."
        )
    elif readout:
        parts.append("The intervals allow for uncertainty in the readout.")
    return " ".join(parts)


def _add_behaviour(results: Results, fit: Fit) -> None:
    found, comparison = fit.predictive, fit.comparison
    table, overall = found.replicates.table, found.replicates.overall
    if not found.scored:  # its accuracy is only the share of the responses that the model favours
        table = table.replace({"measure": {"accuracy": "favoured_share"}})
    results.add_table("predictive", table)
    results.add_heading("Data and model")
    over = ", and are means over people" * (len(fit.model.spec.windows) > 1)
    results.add_text(
        f"These use the {found.which} trials, split by {found.split_by}{over}. The model is simulated on the very same "
        "trials. Pages that use other trials, such as the test trials alone, give slightly different values."
        + " With no targets, an error is any response but the one that the model favours."
        * (not found.scored)
    )
    if len(main := main_measures(table[table["participant"] == table["participant"].iloc[0]])):
        results.show_table(
            "predictive", main.iloc[:, 1:], "The data, and the model with the range of 90% of its simulations"
        )
    quantiles = " The RT quantiles are 0.1, 0.3, 0.5, 0.7, 0.9 and 0.99." * fit.model.spec.timed
    caption = (
        f"Points are the data, with 2 SE. Lines are the model, with the range of 90% of its simulations.{quantiles}"
    )
    results.add_figure("conditions", behaviour.condition_summaries(overall, found.scored, found.split_by), caption)
    bins = int(np.clip(len(found.replicates.data) ** 0.45, 10, 40))
    if len(densities := found.replicates.densities("condition", bins)):
        results.add_table("rt_distributions", densities)
        caption = f"RT distributions, by {found.split_by}. Errors are below the line."
        results.add_figure("rt_distributions", behaviour.rt_distributions(densities), caption)
    if comparison.by_image:
        results.add_table("by_image", comparison.by_image.table.astype({"image": str}))
    if comparison.by_image and comparison.by_image.agreements:
        results.add_heading("By image")
        images = which_images(fit.trials, comparison.split)
        results.add_figure("by_image", *evaluation.against_predictions(comparison.by_image, images))


def _add_time(results: Results, fit: Fit) -> None:
    """What changes within a trial. It needs many trials, so it uses all modelled ones."""
    trials, figures = fit.trials, {}
    modelled = replace(fit.encoded.held_out, draws=fit.model.posterior).within(trials.rows(*SPLITS))
    data, (split_by, conditions) = trials.frame.iloc[modelled.rows], choose_conditions(trials, modelled)
    if course := mean_course(modelled, conditions, data["rt"]):
        figures["course"] = (
            dynamics.time_course(*course),
            f"The mean path that the evidence would take without noise, by {split_by}, until it meets a bound.",
        )
    if frames := fit.model.spec.frames:
        rows = fit.summary.parameters.drop_duplicates("parameter", keep="last").set_index("parameter")  # the group's
        figures["weights"] = (
            dynamics.frame_weights(frames.knots, rows.loc[[*map(weight_of, frames.names)]]),
            "How much each moment of a movie moves the decision, with its credible interval. A constant weight would "
            "be perfect integration.",
        )
    if kernels := both_kernels(modelled, trials):
        figures["kernels"] = (
            dynamics.kernels(kernels),
            "Psychophysical kernels: the samples' fluctuations about their condition's mean before the second "
            "response, less those before the first, with SEs. The model's are from simulations of the same stimuli.",
        )
    if (congruency(data) == "incongruent").any() and (
        delta := dynamics.delta_plots(data, modelled.replay(trials.frame, _SIMULATED_TRIALS))
    ):
        over = ", as the mean and SE over people" * (len(fit.model.spec.windows) > 1)
        figures["delta"] = delta, f"The congruency effect at each decile of the correct RTs{over}."
    if figures:
        results.add_heading("Within a trial")
    for name, (figure, caption) in figures.items():
        results.add_figure(name, figure, caption)


def _add_encoder(results: Results, fit: Fit) -> None:
    training, stimuli = fit.encoded.training, fit.trials.stimuli
    results.add_heading("The encoder")
    results.add_text(f"{training.description} {stimuli.description if isinstance(stimuli, Movies) else ''}")
    if training.history:
        figure = model.training_curve(training.history, kept_best=training.leakage is not None)
        results.add_figure("training", figure, "The log-likelihood of the trials while the encoder learned.")
    results.add(Block("pictures", content=_samples(fit)))
    advice = "If the manipulation cannot be seen here, raise --image-size or crop the stimuli."
    if fit.model.spec.encoder == MST:
        advice = (
            "The filters prefer steps of two to four pixels a frame. Raise --image-size for slower or finer motion."
        )
    moving = ", slowed and at full contrast" * isinstance(stimuli, Movies)
    results.add_text(f"These are some of the stimuli as the encoder sees them{moving}. {advice}")


def _samples(fit: Fit) -> list[tuple[str, str]]:
    """A few of the stimuli as the encoder sees them, each with a caption."""
    trials, canvas = fit.trials, fit.model.spec.canvas
    if trials.stimuli is None or canvas is None:
        return []
    column, samples = column_for(trials.columns, trials.options, "image"), []
    indices = np.unique(np.linspace(0, len(trials.stimuli) - 1, _SAMPLE_STIMULI).astype(np.int64))
    for row in trials.stimuli.first_rows[indices]:
        buffer, own = io.BytesIO(), trials.stimuli.part(np.array([row]))
        if isinstance(own, Movies):
            frames = next(own.play(own.clips()[0][:1], canvas)).frames[:_SAMPLE_FRAMES].astype(np.float32)
            first, *rest = map(
                Image.fromarray, (255 * (frames - frames.min()) / max(np.ptp(frames), 1)).astype(np.uint8)
            )
            first.save(buffer, "png", save_all=True, append_images=rest, duration=100)
        elif isinstance(own, Stills):
            Image.fromarray(own.draw(own.first_rows, canvas)[0]).save(buffer, "png")
        target = trials.frame["target"].iloc[row]
        caption = (
            trials.columns.table[column].iloc[row] if column else f"row {row + 1}" + (target and f", target {target}")
        )
        samples.append((data_url(buffer.getvalue(), "image/png"), str(caption)))
    return samples
