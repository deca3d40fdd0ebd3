"""`reproduce_vam`: the visual accumulator paper's figures and claims, from its data or a simulated cohort."""

from pathlib import Path

from pixeldrift.encoders import BUILT_IN
from pixeldrift.errors import InputError, checks_keywords
from pixeldrift.io.calls import Call
from pixeldrift.model.settings import Settings, check_choice
from pixeldrift.papers.lim_cohort import simulate_cohort
from pixeldrift.papers.vam_claims import judge_claims
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Place, read_trials
from pixeldrift.report.analysis_page import fill_page
from pixeldrift.report.results import Results, check_folder
from pixeldrift.runs.analyses.analyze import run_analysis
from pixeldrift.runs.fit_cohort import fit_cohort
from pixeldrift.stimuli.lim import MAX_TRIALS
from pixeldrift.training.devices import choose_device
from pixeldrift.training.methods import Given
from pixeldrift.trials.trials import Trials

_COMMAND = "reproduce vam"
_ON_GPU, _ON_CPU = (
    ("paper", 24, MAX_TRIALS),
    ("compact", 12, 12_000),
)  # the encoder, and the simulated people and trials
_MOST_PEOPLE = 200


@checks_keywords
def reproduce_vam(
    out: Place,
    data: Place | None = None,
    *,
    people: int | None = None,
    trials: int | None = None,
    encoder: str | None = None,
    recipe: str = "fast",
    epochs: int | None = None,
    seed: int = 0,
    device: str = "auto",
    scheduler: str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Results:
    """Fit a model and a control to each player, make Figures 2 to 6 and S1 to S8, and test each published claim.

    Args:
        out: The folder to write. Its `cohort` and `controls` are kept, so an interrupted call resumes.
        data: The published data set's folder. Without it, a cohort is simulated.
        people, trials: How many players to use, and how many trials of each. By default all of the published
            ones, or 24 simulated players with 25,000 trials on a GPU and 12 with 12,000 on a CPU.
        encoder: By default "paper" on a GPU and "compact" on a CPU.
        seed: Seeds the simulated cohort, the fits and the analysis.

    The other arguments are those of `fit`.
    """
    call = Call.of(_COMMAND, reproduce_vam, locals())
    check_folder(Path(out), _COMMAND)
    if (
        seed < 0
        or not 1 <= (1 if people is None else people) <= _MOST_PEOPLE
        or not 100 <= (100 if trials is None else trials) <= MAX_TRIALS
    ):
        raise InputError(f"--people must be 1 to {_MOST_PEOPLE}, --trials 100 to {MAX_TRIALS:,}, and --seed 0 or more.")
    kind = device if scheduler else choose_device(device).type
    usual, count, length = _ON_GPU if kind == "cuda" else _ON_CPU
    check_choice("encoder", encoder or usual, BUILT_IN)
    settings, progress = (
        Settings(encoder or usual, recipe=recipe, seed=seed, augment=True, epochs=epochs, training="scratch"),
        Progress(quiet),
    )
    if data is None:
        table, players = simulate_cohort(people or count, trials or length, seed)
        truths = {name: {"b": player.b, "A": player.A, "t0": player.t0} for name, player in players.items()}
        simulated = (
            f"No person made these trials. They are {len(players)} simulated players with {trials or length:,} trials "
            "each, so they test the method, and say nothing about people."
        )
        read = read_trials(table, task="lim")
        progress.say(f"{simulated} Pass --data for the published data.")
    else:
        read, truths, simulated = _published(data, people, trials), {}, ""
    cohort = fit_cohort(
        call, read, settings, Given(), Path(out) / "cohort", overwrite, truths, scheduler, device, progress
    )
    analysis = run_analysis([cohort], out, progress, control=True, seed=seed, device=device, scheduler=scheduler)

    results = Results(call, "The visual accumulator model: a reproduction", simulated)
    results.add_text(
        "These are the counterparts of the figures of 'An image-computable model of speeded decision-making', which "
        f"fitted its own network to 75 people. Here the encoder is {settings.encoder}, and the recipe {recipe}. "
        "cohort/report.html has each fit's verdict.",
        "about",
    )
    results.add_step("Fit other players, or the same anew:", call.changed({"seed": seed + 1}), str(seed + 2))
    claims = judge_claims(analysis.tables)
    results.add_text(
        f"Of {len(claims)} claims, {(claims['verdict'] == 'appears').sum()} appear. A difference counts if a paired "
        "permutation test across people gives p < 0.05. A claim of no effect appears whenever none is found, which "
        "few people make likely."
        + " The claims about people only show what was built into the simulated players, and whether it is recovered."
        * bool(simulated)
    )
    results.add_table("claims", claims, "Each published claim, beside our value")
    fill_page(results, analysis, numbered=True)
    results.save(out)
    return results


def _published(data: Place, people: int | None, trials: int | None) -> Trials:
    read = read_trials(data, task="lim", max_trials=trials)
    return read.part(read.frame["participant"].isin(list(read.windows)[:people]).to_numpy().nonzero()[0])
