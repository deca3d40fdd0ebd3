"""`fit`: from a table to a run."""

import importlib
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, Unpack

import torch
from torch import nn

from pixeldrift.analysis.behaviour import summarise
from pixeldrift.api.reading import Images, Place, Table, read_trials
from pixeldrift.api.run import Run
from pixeldrift.data.options import Reading, as_tuple
from pixeldrift.data.tables import beside, table_hash
from pixeldrift.data.trials import Trials
from pixeldrift.encoders import BUILT_IN
from pixeldrift.errors import InputError
from pixeldrift.fitting import folder
from pixeldrift.fitting.devices import choose_device
from pixeldrift.fitting.fitter import Fit, fit_model
from pixeldrift.fitting.settings import CUSTOM, Settings, check_choice
from pixeldrift.fitting.start import describe_start
from pixeldrift.progress import Progress
from pixeldrift.version import __version__


def fit(
    trials: Trials | Table,
    images: Images | None = None,
    *,
    encoder: str | nn.Module = "compact",
    decision: str = "lba",
    recipe: str = "fast",
    vary: str | Sequence[str] = (),
    image_size: int = 128,
    background: str = "gray",
    augment: bool | None = None,
    pretrained: bool = True,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "auto",
    out: Place | None = None,
    overwrite: bool = False,
    quiet: bool = False,
    **reading: Unpack[Reading],
) -> Run:
    """Fit an encoder and a decision model to people's choices and RTs.

    Args:
        trials: The result of `read_trials`, or a table to read with `images` and `reading`.
        encoder: "compact", "paper", "none" (drifts from `vary` alone), or a torch module that turns
            (N, 3, image_size, image_size) RGB images in 0..1 into features. A copy of the module is trained.
        decision: "lba", or "lba-truncated" for rates that are always positive.
        recipe: "fast", or "paper" for the paper's 200 epochs.
        vary: Condition terms, such as "drift=cue", "drift=cue:contrast" or "drift=cat(level)".
        image_size: The side, in pixels, of the square that the encoder sees.
        background: The colour behind transparent pixels and around smaller images.
        augment: Whether to shift and warp training images. By default only a built-in task's are.
        pretrained: Whether the paper's encoder starts from two layers of VGG-16.
        epochs: The length of training, instead of the recipe's.
        seed: The same seed gives the same result on a CPU. It does not change the splits.
        device: "auto", "cpu", "cuda" or "mps".
        out: The run folder to write. With it, an interrupted fit resumes when it is called again.
        overwrite: Whether `out` may replace a finished run.
        quiet: Whether to print no progress and no verdict.
    """
    if not isinstance(trials, Trials):
        trials = read_trials(trials, images, **reading)
    elif images is not None or reading:
        raise InputError("These trials are already read. Pass images and reading options to read_trials instead.")
    if not isinstance(encoder, nn.Module):
        check_choice("encoder", encoder, [*BUILT_IN, "none"])
    name, module = (CUSTOM, encoder) if isinstance(encoder, nn.Module) else (encoder, None)
    augment = bool(trials.options.task) if augment is None else augment
    settings = Settings(
        name, decision, recipe, as_tuple(vary), seed, image_size, background, augment, pretrained, epochs
    )
    return fit_trials(trials, settings, module, device, out, overwrite, quiet)


def fit_trials(
    trials: Trials,
    settings: Settings,
    encoder: nn.Module | None,
    device: str,
    out: Place | None,
    overwrite: bool,
    quiet: bool,
    truth: Mapping[str, float] | None = None,
) -> Run:
    """`fit`, with its arguments checked. `truth` marks the trials as simulated from those parameters."""
    started, progress, chosen = time.perf_counter(), Progress(quiet), choose_device(device)
    with ExitStack() as stack:
        work = None if out is None else stack.enter_context(folder.claim(Path(out), overwrite))
        stack.enter_context(torch.random.fork_rng(devices=None if chosen.type == "cuda" else []))
        if out is not None:  # Matplotlib takes seconds to load, which can pass while the fit waits on other things
            threading.Thread(target=importlib.import_module, args=["pixeldrift.report.fit_page"]).start()
        result = fit_model(trials, settings, encoder, chosen, work, progress)
        record = _record(result, settings, chosen, time.perf_counter() - started, truth)

        def report() -> str:
            from pixeldrift.report.fit_page import fit_page

            return fit_page(result, record)

        table = beside(trials.columns.table, result.kept.prediction.columns(trials.frame))
        run = Run(result.kept.prediction.model, record, result.parameters, table, report)
        if out is not None and work is not None:
            run._write(Path(out), work)
    progress.say(str(result.verdict))
    return run


def _record(
    result: Fit, settings: Settings, device: torch.device, seconds: float, truth: Mapping[str, float] | None
) -> dict[str, Any]:
    trials, comparison, spec = result.trials, result.comparison, result.kept.prediction.model.spec
    stimuli = trials.stimuli if spec.canvas else None
    data, model = summarise(comparison.data), summarise(comparison.simulated)
    return {
        "format_version": folder.FORMAT_VERSION,
        "package_version": __version__,
        "settings": asdict(settings),
        "reading": asdict(trials.options),
        "response_labels": list(trials.labels),
        "simulated_from": truth and dict(truth),
        "data": {
            "source": trials.columns.name,
            "sha256": table_hash(trials.columns.table),
            "rows": len(trials),
            "splits": trials.frame["split"].value_counts().to_dict(),
            "excluded": trials.exclusions(),
            "rt_windows": trials.windows,
        },
        "diagnostics": {
            "status": result.verdict.status,
            "verdict": result.verdict.headline,
            "checks": [asdict(check) for check in result.verdict.checks],
            "split": comparison.split,
            "log_lik": float(comparison.log_lik.mean()),
            "blind_log_lik": float(comparison.blind_log_lik.mean()),
            "behaviour": {"data": data.mean().to_dict(), "model": model.mean().to_dict()},
        },
        "training": {
            "device": device.type,
            "seconds": round(seconds, 1),
            "encoder_start": describe_start(settings) if stimuli else None,
            **result.kept.summary(),
        },
        "model": asdict(spec),
        "parameter_rows": len(result.parameters),
        "images": stimuli
        and {"folder": stimuli.folder and str(stimuli.folder), "distinct": len(stimuli), "sha256": stimuli.hashes},
    }
