"""Remakes the figures of the asymmetric-learning paper, and tests its claims."""

from pathlib import Path

import numpy as np
import pandas as pd

from pixeldrift.errors import checks_keywords
from pixeldrift.io.calls import Call
from pixeldrift.io.columns import Columns
from pixeldrift.learning import claims
from pixeldrift.learning.figures import sensitivity_figure, simulation_figure
from pixeldrift.learning.outcomes import collect, trials_table
from pixeldrift.learning.readings import BIASED, IMPROVED, JITTERS, NEURONS, PERFECT, TRIALS, Reading
from pixeldrift.learning.rules import LEARNERS
from pixeldrift.learning.simulate import check_size
from pixeldrift.learning.simulation import Settings, real_protocol
from pixeldrift.learning.study.analyze import add_study
from pixeldrift.progress import Progress
from pixeldrift.psychometrics.fitting import Model
from pixeldrift.reading.read import Place
from pixeldrift.report.results import Results, check_folder
from pixeldrift.trials.choices import read_choices
from pixeldrift.trials.signed import read_signed

_GROUP_SIZES = {"hard": 20, "medium": 19, "easy": 17}
_ABOUT_PEOPLE = {
    "Training lowers people's thresholds at every duration.": "Figure 2",
    "People show the human pattern of bias.": "Figure 3",
    "Training does not change people's slopes.": "Figure 3",
    "The changes in threshold, slope and lapse do not differ by duration.": "Discussion",
}


@checks_keywords
def reproduce_asymmetry(*, out: Place | None = None, seeds: int = 1000, seed: int = 0, quiet: bool = False) -> Results:
    """Remake Figures 2 to 6 of the asymmetric-learning paper with simulated observers, and test each claim.

    Each claim is judged under every reading of what the paper leaves open. The main tables are `claims`, `readings`,
    `claims_by_reading`, `summary` and `sensitivity`. The rest are those of `learning_analyze`.

    Args:
        out: A folder to save the results in.
        seeds: How many observers the default constants have. The other readings and checks take a tenth as many.
        seed: Seeds all simulations.
    """
    call = Call.of("reproduce asymmetry", reproduce_asymmetry, locals())
    check_size(seeds, seed, int(max(claims.CONSTANTS["neurons"])))
    if out is not None:
        check_folder(Path(out), "reproduce asymmetry")
    fewer, usual, progress = -(-seeds // 10), Reading(), Progress(quiet)
    with progress.task("Simulating each reading", len(NEURONS) * len(TRIALS) * len(JITTERS)) as advance:
        grid = claims.simulate_grid(fewer, seed, advance)
    with progress.task("Simulating the default constants", sum(map(len, claims.CONSTANTS.values()))) as advance:
        grid[usual] = claims.simulate(usual, [usual.rate], seeds, seed)[usual.rate] | claims.simulate_real(fewer, seed)
        sensitivity = claims.sensitivity(fewer, seed, advance)

    results = Results(
        call,
        "Asymmetric stimulus representations bias visual perceptual learning",
        "Every figure here shows model observers, and none shows the paper's people.",
    )
    about = (
        f"We simulated the readout model of perceptual learning ({results.cite('asymmetry')}), and judged each claim "
        "about it under every reading of what its description leaves open."
    )
    results.add_text(about, "about")
    results.add_methods(about)
    results.add_step("Try constants of your own:", Call("learning simulate"), "simulated")
    best = _add_claims(results, claims.judge(grid))
    results.add_heading("Figures 4 to 6: the model")
    results.add_text(
        "These have the default constants. Each row is one way to choose. The first column is the paper's measure of "
        "bias, and the second is Δ. Bars are means with their standard errors, and the grey band counts as no bias."
    )
    for name, population, rules, caption in [
        ("figure4", "asymmetric", claims.THREE, "Figure 4. The asymmetric population."),
        ("figure5", "symmetric", claims.THREE, "Figure 5. The symmetric one. Eq. 2 is zero at chance, whatever Δ is."),
        ("figure6", "asymmetric", ("gain", "shared-gain"), "Figure 6. Gain rules; the shared one is not in the paper."),
    ]:
        results.add_figure(name, simulation_figure(grid[usual][population], rules), caption)
    results.add_table("summary", pd.concat(grid[usual], names=["simulation"]).reset_index(level=0))
    own = grid[best._replace(choice=usual.choice, measure=usual.measure)]["asymmetric"]
    figure = simulation_figure(own[own["choice"] == best.choice], LEARNERS)
    results.add_figure("best-reading", figure, f"The asymmetric population under the best reading: {best.describe()}.")
    results.add_heading("Sensitivity to the constants that the paper leaves open")
    for rule in claims.SENSITIVITY_RULES[:2]:
        caption = f"Δ after {rule}, choosing by probability, as one constant varies. Shading marks the human pattern."
        results.add_figure(f"sensitivity-{rule}", sensitivity_figure(sensitivity[sensitivity["rule"] == rule]), caption)
    results.add_table("sensitivity", sensitivity, "Δ after training and before it.")
    with progress.task("Analysing the simulated study", None):
        _add_simulated_study(results, np.random.default_rng([seed, len(grid)]))
    if out is not None:
        results.save(out)
    return results


def _add_claims(results: Results, judged: pd.DataFrame) -> Reading:
    """Gives the reading under which most claims hold."""
    best = claims.best_reading(judged)
    table = claims.verdicts(judged, best)
    published = table[table["source"] != claims.NOT_IN_PAPER]
    counts = published["verdict"].value_counts().reindex([claims.ALWAYS, claims.SOMETIMES, claims.NEVER], fill_value=0)
    held = judged[judged["source"] != claims.NOT_IN_PAPER].groupby(list(Reading._fields), sort=False)["holds"].sum()
    results.summary = (
        "Of the paper's {} claims about its model, {} hold under all {} readings, {} under some, and {} under none. "
    ).format(len(published), counts.iloc[0], len(held), *counts.iloc[1:]) + (
        f"At most {held.max()} hold at once, as with {best.describe()}."
    )
    results.add_text(f"{results.summary} The default has {Reading().describe()}: {published['holds'].sum()} hold.")
    results.add_text(
        "Δ is the expansion hit rate minus the contraction hit rate. Eq. 2 is the paper's own measure of bias, which "
        "is zero at chance and grows with d'. Each is given for hard, medium and easy stimuli. A bias is a Δ beyond "
        f"±{BIASED['hit_difference']} or an Eq. 2 beyond ±{BIASED['bias']}, 100% is at least {PERFECT:.0%}, and a rise "
        f"in accuracy is more than {100 * IMPROVED:g} points. The human pattern is a rise in mean accuracy, and a bias "
        "to contraction before training that afterwards stays for hard stimuli, goes for medium ones and reverses for "
        "easy ones."
    )
    untested = pd.DataFrame({"source": _ABOUT_PEOPLE.values(), "claim": list(_ABOUT_PEOPLE), "verdict": "not tested"})
    table = pd.concat([table, untested.assign(evidence="It needs the human data.")]).astype({"readings": "Int64"})
    shown = table[["source", "claim", "verdict", "share", "holds", "holds_best", "evidence", "evidence_best"]]
    caption = "The share of readings under which each claim holds, and its evidence under the default and the best."
    results.add_table("claims", shown, caption)
    shares = table.filter(regex="^(claim|readings|share_)").dropna()
    shares.columns = pd.Index([name.removeprefix("share_") for name in shares.columns])
    results.add_table("shares", shares, "Those shares for each way to choose and each measure: Δ, and Eq. 2 (bias).")
    results.add_table("readings", held.rename("claims_held").reset_index())
    results.add_table("claims_by_reading", judged)
    return best


def _add_simulated_study(results: Results, rng: np.random.Generator) -> None:
    most = max(_GROUP_SIZES.values())
    trials = trials_table(
        collect(real_protocol(Settings(), claims.THREE[:1], most, rng), most)[1], "", separate_groups=True
    )
    number = trials.groupby("participant", sort=False).ngroup() % most
    trials = trials[number < trials["difficulty"].map(_GROUP_SIZES)].reset_index(drop=True)
    results.add_heading("Figures 2 and 3: a simulated study")
    results.add_text(
        f"{trials['participant'].nunique()} criterion-sum observers, in groups of the paper's sizes, go through the "
        "real protocol and the analyses of 'pixeldrift learning analyze'. This shows what the model predicts for that "
        "study, and not what people did."
    )
    signed = read_signed(read_choices(Columns("the simulated study", trials), {}), "coherence", None)
    add_study(results, signed, Model(), group="difficulty")
