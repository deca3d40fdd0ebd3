"""The solver's accuracy, its speed against efpt and PyDDM, and its memory. All inputs are simulated.

    python benchmarks/solver.py accuracy|speed|memory

`speed` needs efpt (github.com/RiverFlowsInYou98/efficient-fpt) and PyDDM. Times are CPU times, on one thread.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import torch

from pixeldrift.decision.dynamic.process import Process
from pixeldrift.decision.dynamic.smooth import Smooth
from pixeldrift.decision.dynamic.stepped import Stepped

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from forward_equation import first_passage_in_frames
from integral_equation import first_passage, functions_of

FRAME, FRAMES, SIDES = 1 / 60, 40, torch.arange(2)[:, None]
PLAIN = {"v": 1.0, "a": 2.0, "z": 0.5}
MONKEY = {"a": 4.54, "z": 0.5, "collapse": 2.125, "leak": 0.253}
SMOOTH = {
    "exponential bounds and leak, v = 0": ("exponential", {"v": 0.0, **MONKEY}, 1.3),
    "the same, v = 5": ("exponential", {"v": 5.0, **MONKEY}, 1.0),
    "v = 15": ("exponential", {"v": 15.0, "a": 3.0, "z": 0.5, "collapse": 1.0, "leak": 1.0}, 0.3),
    "linear bounds": ("linear", {"v": 1.0, "a": 2.5, "z": 0.4, "collapse": 0.6}, 1.5),
    "flanker pulse": ("flat", {"v": 4.5, "a": 0.9, "z": 0.5, "peak": -0.15, "tau": 0.15}, 0.7),
    "Simon pulse": ("flat", {"v": 4.5, "a": 0.9, "z": 0.5, "peak": -0.12, "tau": 0.045}, 0.7),
    "a pulse 2.5 times as high": ("flat", {"v": 2.5, "a": 1.5, "z": 0.5, "peak": -0.3, "tau": 0.05}, 1.2),
    "leak 1, a = 2": ("flat", PLAIN | {"leak": 1.0}, 3.0),
    "leak 3, a = 2": ("flat", PLAIN | {"leak": 3.0}, 3.0),
}
STEPPED = {  # a frame, how many, the SD of their drifts, and the process
    "60 frames a second": (FRAME, FRAMES, 2, PLAIN),
    "frames of 107 ms": (8 / 75, 12, 1.3, PLAIN),
    "v = 12, SD 5": (FRAME, 14, 5, PLAIN | {"v": 12.0}),
    "frames of 50 ms, leak 2": (0.05, 20, 2, PLAIN | {"leak": 2.0}),
}
PHASES = np.array([0.001, 0.01, 0.05, 0.2, 0.5, 0.9])


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def process(bound, values, rows=1):
    return Process(bound, {name: tensor([value]).expand(rows) for name, value in values.items()})


def compare(name, passage, times, truth):
    """Wherever the density is above 0.001 a second. The percentile weighs each time by its density."""
    seen, found = truth > 1e-3, passage.log_density(tensor(times), torch.tensor(0), SIDES).numpy()
    errors = abs(found[seen] - np.log(truth[seen]))
    usual = np.quantile(errors, 0.99, weights=truth[seen], method="inverted_cdf")
    print(f"{name}: 99th percentile {usual:.5f}, worst {errors.max():.5f}")


def accuracy():
    for name, (bound, values, end) in SMOOTH.items():
        compare(name, Smooth.solve(process(bound, values)), *first_passage(*functions_of(bound, values), end, 700))
    for name, (frame, frames, sd, values) in STEPPED.items():
        course, own = np.random.default_rng(0).normal(0, sd, frames), [values[key] for key in ("a", "z")]
        truth = first_passage_in_frames(values["v"] + course, frame, PHASES, *own, values.get("leak", 0))
        times = frame * (np.arange(frames)[:, None] + PHASES).ravel()
        compare(name, Stepped(process("flat", values), tensor(course)[None], frame), times, truth.reshape(2, -1))


def drawn_trials(count):
    """Each trial's course, and its decision time and side, of those that end within the frames."""
    course = tensor(np.random.default_rng(0).normal(0, 2, (3 * count, FRAMES)))
    passage = Stepped(process("flat", PLAIN, len(course)), course, FRAME)
    times, sides = passage.draw(torch.arange(len(course)), torch.Generator().manual_seed(0))
    kept = (times < FRAME * FRAMES).nonzero()[:count, 0]
    return course[kept], times[kept], sides[kept]


def ours(course, times, sides, gradient=False):
    course = course.detach().requires_grad_(gradient)
    found = Stepped(process("flat", PLAIN, len(course)), course, FRAME).log_density(
        times, torch.arange(len(course)), sides
    )
    if gradient:
        found.sum().backward()
    return found.detach().numpy()


def by_efpt(drifts, when, side, **orders):
    from efpt.cython import compute_heterog_multistage_logfptd

    count = int(when / FRAME) + 1
    stages = drifts[:count].copy(), FRAME * np.arange(count), np.ones(count), np.zeros(count), np.zeros(count)
    return compute_heterog_multistage_logfptd(when, 2 * side - 1, 0.0, 1.0, -1.0, *stages, count, **orders)


def by_pyddm(drifts, when, side, step):
    import pyddm

    def drift(t):
        return drifts[min(int(t / FRAME), FRAMES - 1)]

    model = pyddm.gddm(drift=drift, bound=1, mixture_coef=0, dt=step, dx=step, T_dur=step * (int(when / step) + 2))
    return np.log(np.interp(when, model.t_domain(), model.solve().pdf("correct" if side else "error")))


def speed():
    course, times, sides = drawn_trials(5000)
    some = list(zip(PLAIN["v"] + course[:100].numpy(), times.tolist(), sides.tolist(), strict=False))
    truth = [
        first_passage_in_frames(drifts[: int(when / FRAME) + 1], FRAME, [when / FRAME % 1], 2.0, 0.5)[side, -1, 0]
        for drifts, when, side in some
    ]
    ours(course, times, sides, gradient=True)  # which loads what a gradient needs
    methods = {
        "pixeldrift": lambda: ours(course, times, sides),
        "pixeldrift, with the gradient": lambda: ours(course, times, sides, True),
        "efpt, its defaults": lambda: [by_efpt(*own) for own in some],
        "efpt, 30 and 60 nodes": lambda: [by_efpt(*own, order_mid=30, order_last=60) for own in some],
        "efpt, 35 and 120 nodes": lambda: [by_efpt(*own, order_mid=35, order_last=120) for own in some],
        "PyDDM, its default grid": lambda: [by_pyddm(*own, 0.005) for own in some],
        "PyDDM, a grid of 0.001": lambda: [by_pyddm(*own, 0.001) for own in some],
    }
    by_efpt(*some[0]), by_pyddm(*some[0], 0.005)
    for name, method in methods.items():
        started = time.process_time()
        found = method()
        each, errors = 1e6 * (time.process_time() - started) / len(found), abs(found[: len(some)] - np.log(truth))
        print(f"{name}: {each:,.0f} µs a trial; 99th percentile of the error {np.quantile(errors, 0.99):.1e}")


def memory():
    trials = [own.repeat(60, *[1] * (own.ndim - 1)) for own in drawn_trials(5000)]
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    ours(*trials, gradient=True)
    peak, seconds = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time() - started
    print(f"{len(trials[0]):,} trials with the gradient: {seconds:.0f} s, {peak / 1e6:.2f} GB, from {before / 1e6:.2f}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    {"accuracy": accuracy, "speed": speed, "memory": memory}[sys.argv[1]]()
