"""`recover`: whether a design and its number of trials can give back known parameters."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch

from pixeldrift.analysis.recovery import summarise_recovery
from pixeldrift.errors import InputError, checks_keywords
from pixeldrift.io.calls import Call
from pixeldrift.model.quantities import parameter_draws
from pixeldrift.model.spec import POPULATION
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Images, Place
from pixeldrift.report.fits import add_fits
from pixeldrift.report.recovery import fill_page
from pixeldrift.report.results import Results, check_folder
from pixeldrift.runs.analyses.subjects import list_runs
from pixeldrift.runs.cohort import Cohort
from pixeldrift.runs.fitter import fit_model
from pixeldrift.runs.loading import opened
from pixeldrift.runs.run import Run
from pixeldrift.training.devices import choose_device, own_generators
from pixeldrift.training.methods import Given
from pixeldrift.trials.splits import SPLITS

_ENOUGH, _USUAL_MOST, _MOST_REPEATS = 20, 10, 1000  # simulated people by default, and refits


@checks_keywords
def recover(
    run: Run | Cohort | Place,
    out: Place | None = None,
    *,
    repeats: int | None = None,
    images: Images | None = None,
    seed: int = 0,
    device: str = "auto",
    quiet: bool = False,
) -> Results:
    """Simulate new responses from a fit on its own trials, fit them in the same way, and compare with the truth.

    Args:
        run: A run, a cohort, or the folder of either.
        out: The folder to write the tables `recovery` and `estimates`, a figure and a page to.
        repeats: How many times to simulate and refit. By default enough for 20 simulated people, but at most
            10, and once if the encoder has to be trained on behaviour again.
        images: The image folder, if it has moved, or the arrays that a saved run was fitted to.
    """
    call = Call.of("recover", recover, locals())
    if out is not None:
        check_folder(Path(out), "recover")
    runs, progress, chosen = list_runs([opened(run)]), Progress(quiet), choose_device(device)
    if repeats is None:
        people, slow = sum(len(own._spec.windows) for own in runs), runs[0].record["training"]["history"]
        repeats = 1 if slow else min(_USUAL_MOST, -(-_ENOUGH // people))
    if not 1 <= repeats <= _MOST_REPEATS or seed < 0:
        raise InputError(f"--repeats must be 1 to {_MOST_REPEATS:,}, and --seed 0 or more.")
    generator, tables = torch.Generator().manual_seed(seed), []
    with own_generators(chosen):
        for own in runs:
            for table in _refits(own, images, repeats, generator, chosen, progress.bars_only()):
                tables.append(table)
                progress.say(f"Refitted {len(tables)} of {len(runs) * repeats}.")
    estimates = pd.concat(tables, ignore_index=True)
    results = Results(call, "Parameter recovery", "The responses were simulated from the fit, on its own trials.")
    fill_page(results, summarise_recovery(estimates, interval := runs[0]._settings.interval), estimates, interval)
    results.add_step("Repeat it from another draw of the truth:", call.changed({"seed": seed + 1}), str(seed + 2))
    add_fits(results, {next(iter(own._spec.windows)): own.record for own in runs})
    if out is not None:
        results.save(out)
    return results


def _refits(
    run: Run, images: Images | None, repeats: int, generator: torch.Generator, device: torch.device, progress: Progress
) -> Iterator[pd.DataFrame]:
    """Each refit's parameters, with the `truth` beside them."""
    trials = run._own_trials(images)
    prediction = next(run._predictions(trials, device, progress))[2].within(trials.rows(*SPLITS))
    prediction = replace(
        prediction, draws=prediction.draws[torch.randint(len(prediction.draws), (1,), generator=generator)]
    )
    values = {key: float(drawn[0]) for key, drawn in parameter_draws(prediction).items() if key[0] != POPULATION}
    truth = pd.Series(values, name="truth")
    settings, given, method = run._settings, Given(run._encoder), run.record["training"]["route"]
    if method == "frozen" and run._model.network:  # its encoder owes nothing to behaviour, so it serves as it is
        settings = replace(settings, encoder=run._spec.encoder, training=method, reused=run._spec.canvas, backbone=None)
        given = Given(run._model.network.encoder)
    elif settings.reused:
        raise InputError(
            "This run fine-tuned an earlier run's encoder, which it does not hold, so it cannot be refitted."
        )
    for repeat in range(1, repeats + 1):
        drawn, frame = prediction.simulate(1, generator), trials.frame.copy()
        frame.loc[drawn.index, ["rt", "response", "omitted"]] = drawn.assign(omitted=drawn["response"] == "")
        fit = fit_model(replace(trials, frame=frame), settings, given, device, None, progress)
        table = fit.summary.parameters.join(truth, on=["participant", "parameter"], how="inner")
        yield table.assign(repeat=repeat, fit=fit.verdict.status)
