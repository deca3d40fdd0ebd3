"""`demo`: a complete fit that needs no data and no network."""

from pixeldrift.errors import checks_keywords
from pixeldrift.io.calls import Call
from pixeldrift.model.settings import Settings
from pixeldrift.papers.lim_player import Player
from pixeldrift.progress import Progress
from pixeldrift.reading.read import Place, read_trials
from pixeldrift.runs.fit_run import fit_trials
from pixeldrift.runs.run import Run
from pixeldrift.training.devices import choose_device
from pixeldrift.training.methods import Given

# Two fifths of the paper's trials, so that a laptop is done within two minutes.
TRIALS, EPOCHS = 10_000, 12


@checks_keywords
def demo(out: Place = "runs/demo", *, device: str = "auto", overwrite: bool = False, quiet: bool = False) -> Run:
    """Simulate a Lost in Migration player, fit the default model to the trials, and write the run to `out`."""
    player, progress = Player(), Progress(quiet)
    truth = {"b": player.b, "A": player.A, "t0": player.t0}
    progress.say("Fitting a simulated Lost in Migration player. These are not a real person's trials.")
    trials = read_trials(player.play(TRIALS, seed=0), task="lim")
    settings = Settings(augment=True, epochs=EPOCHS, training="scratch")
    run = fit_trials(Call("demo"), trials, settings, Given(), out, overwrite, truth, choose_device(device), progress)
    for name, value in truth.items():
        estimate, lower, upper = run.parameters.set_index("parameter").loc[name, ["estimate", "lower", "upper"]]
        progress.say(
            f"{name:>4}: simulated with {value:.3f}, fitted {estimate:.3f} (90% interval {lower:.3f} to {upper:.3f})"
        )
    return run
