"""Fits one run, and writes its record."""

import importlib
import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from pixeldrift.analysis.summary import MEASURES
from pixeldrift.inference.diagnostics import MOST_PARETO_K
from pixeldrift.io.calls import Call
from pixeldrift.io.tables import beside
from pixeldrift.model.quantities import parameter_draws
from pixeldrift.model.settings import Settings, fingerprint
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Place
from pixeldrift.runs.fitter import Fit, fit_model
from pixeldrift.runs.run import Run
from pixeldrift.runs.storage import folder
from pixeldrift.training.devices import own_generators
from pixeldrift.training.methods import Given
from pixeldrift.trials.splits import SPLITS
from pixeldrift.trials.trials import Trials
from pixeldrift.version import __version__

_MOST_UNRELIABLE = 0.01  # the share of trials whose leave-one-out score has a high Pareto k


def fit_trials(
    call: Call,
    trials: Trials,
    settings: Settings,
    given: Given,
    out: Place | None,
    overwrite: bool,
    truth: Mapping[str, float] | None,
    device: torch.device,
    progress: Progress,
    nested: bool = False,
) -> Run:
    """`fit`, with its arguments checked.

    `truth` marks the trials as simulated from those parameters. A run is `nested` if it is one of a cohort.
    """
    started = time.perf_counter()
    with ExitStack() as stack:
        work = None if out is None else stack.enter_context(folder.claim(Path(out), overwrite))
        stack.enter_context(own_generators(device))
        if out is not None:  # Matplotlib takes seconds to load, which can pass while the fit waits on other things
            threading.Thread(target=importlib.import_module, args=["pixeldrift.runs.reporting.page"]).start()
        result = fit_model(trials, settings, given, device, work, progress)
        record = _record(result, settings, device, time.perf_counter() - started, truth)
        record["fingerprint"] = fingerprint(trials, settings, given.encoder)

        @cache
        def report() -> folder.Report:
            from pixeldrift.runs.reporting.page import fit_page

            return fit_page(result, record, call, nested)

        run = Run(_contents(result, record, report), result.model, given.module(settings))
        run._source = trials
        if out is not None:
            run._write(Path(out))
    progress.say(str(result.verdict))
    return run


def _contents(result: Fit, record: dict[str, Any], report: Callable[[], folder.Report]) -> folder.Contents:
    trials, model, summary = result.trials, result.model, result.summary
    table = beside(trials.columns.table, model.columns(result.encoded.held_out, trials.frame))
    tensors = model.tensors() | {"draws": torch.from_numpy(summary.draws)}
    if record["diagnostics"]["leave_one_out"]["valid"]:
        tensors["left_out"] = result.sample.left_out  # for each modelled trial, in the table's order
    by_image = result.comparison.by_image and result.comparison.by_image.table.astype({"image": str})
    return folder.Contents(record, tensors, summary.parameters, summary.coefficients, table, report, by_image)


def _leave_one_out(result: Fit) -> dict[str, Any]:
    """The mean leave-one-out score, and whether it is valid.

    Leaving a trial out of the posterior is no test if the encoder's columns learned from it, or if images are held out.
    """
    unreliable = float((result.sample.pareto_k > MOST_PARETO_K).double().mean())
    fixed = result.encoded.training.method in (None, "fixed") and result.trials.held_out_units() is None
    valid = fixed and unreliable <= _MOST_UNRELIABLE and result.sample.diagnostics.converged
    return {
        "valid": valid,
        "log_lik": float(result.sample.left_out.mean()) if valid else None,
        "unreliable": unreliable,
    }


def _record(
    result: Fit, settings: Settings, device: torch.device, seconds: float, truth: Mapping[str, float] | None
) -> dict[str, Any]:
    trials, comparison, spec = result.trials, result.comparison, result.model.spec
    behaviour = result.predictive.replicates.of(MEASURES).reindex(MEASURES)[["data", "model"]]
    behaviour.loc["accuracy"] *= 1 if result.predictive.scored else math.nan
    held_out = replace(result.encoded.held_out, draws=result.model.held_out).within(trials.rows(*SPLITS))
    scored: dict[str, dict[str, float]] = {person: {} for person in spec.windows}
    for (person, name), value in parameter_draws(held_out).items():
        scored.get(person, {})[name] = float(value[0])
    return {
        **describe_input(trials, settings),
        "simulated_from": truth and dict(truth),
        "diagnostics": {
            "status": result.verdict.status,
            "verdict": result.verdict.headline,
            "checks": [asdict(check) for check in result.verdict.checks],
            "split": comparison.split,
            "log_lik": float(comparison.log_lik.mean()),
            "baseline_log_lik": float(
                comparison.baseline.prediction.within(comparison.prediction.rows).log_lik().mean()
            ),
            "sampler": asdict(result.sample.diagnostics),
            "leave_one_out": _leave_one_out(result),
            "behaviour": behaviour.to_dict(),
            "by_image": comparison.by_image and comparison.by_image.record(),
        },
        "training": {
            "device": device.type,
            "seconds": round(seconds, 1),
            **result.encoded.training.record(),
        },
        "model": asdict(spec),
        "scored_estimates": scored,
        "parameter_rows": len(result.summary.parameters),
        "coefficient_rows": len(result.summary.coefficients),
    }


def describe_input(trials: Trials, settings: Settings) -> dict[str, Any]:
    """The entries that run.json and cohort.json share."""
    stimuli = trials.stimuli if settings.encoder != "none" else None
    return {
        "format_version": folder.FORMAT_VERSION,
        "package_version": __version__,
        "settings": asdict(settings),
        "reading": asdict(trials.options),
        "response_labels": list(trials.labels),
        "data": {
            "source": Path(name).name if Path(name := trials.columns.name).is_absolute() else name,
            "sha256": trials.columns.digest,
            "rows": len(trials),
            "splits": trials.frame["split"].value_counts().to_dict(),
            "excluded": trials.exclusions(),
            "rt_windows": trials.windows,
        },
        "samples": trials.samples and trials.samples.record(),
        "images": stimuli
        and {"folder": stimuli.folder and str(stimuli.folder), "distinct": len(stimuli), "sha256": stimuli.hashes},
    }
