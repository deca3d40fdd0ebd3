"""Simulated observers with a known weighting in time: does the fit find it, and does it beat a constant drift?

python benchmarks/frames.py OUT_FOLDER flicker|cut|dots
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import pixeldrift as pxd
from pixeldrift.stimuli.dots import DotField, move_dots

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from flicker import RATE, decide, flicker_study, weight

TRIALS = 2000


def dots_study() -> pd.DataFrame:
    """The observer knows where each dot was, and follows their mean step. The fit has only the pixels."""
    random, field = np.random.default_rng(0), DotField(duration_ms=4000, update_hz=30, speed_deg_s=10)
    direction, coherence = random.choice(["left", "right"], TRIALS), random.choice([0.05, 0.15, 0.3], TRIALS)
    evidence = np.zeros((TRIALS, field.frames))
    for seed in range(TRIALS):
        places = move_dots(field, [direction[seed]], [coherence[seed]], [seed]).positions[0]
        steps = np.diff(places, axis=0) * field.update_hz / field.speed_deg_s
        evidence[seed, 1:] = 6 * (steps[..., 0] * (np.hypot(*steps.T).T < 1.01)).mean(1)  # a dot that jumps is new
    rt, response = decide(evidence, field.update_hz, random)
    table = pd.DataFrame({"target": direction, "coherence": coherence, "dot_seed": range(TRIALS), "rt": rt})
    return table.assign(response=response, duration_ms=1500, update_hz=30, speed_deg_s=10).dropna()


if __name__ == "__main__":
    out, kind = Path(sys.argv[1]) / sys.argv[2], sys.argv[2]
    if kind == "dots":
        trials, options = pxd.read_trials(dots_study(), task="dots"), {}
    else:
        trials = pxd.read_trials(*flicker_study(TRIALS, cut=kind == "cut"), frame_rate=RATE)
        options = {"encoder": "compact", "image_size": 32}
    runs = {}
    for seen in ["course", "drift"][: 1 if kind == "cut" else 2]:
        started = time.process_time()
        runs[seen] = run = pxd.fit(
            trials, decision="ddm-simple", from_image=seen, out=out / seen, overwrite=True, quiet=True, **options
        )
        score = run.record["diagnostics"]["log_lik"]
        print(f"{seen}: {time.process_time() - started:.0f} CPU s, {run.verdict.status}, {score:.3f} a test trial")
    found = runs["course"].parameters.set_index("parameter").drop(columns="participant")
    weights, truth = found.filter(regex=r"\d ms", axis=0), weight(np.array(runs["course"]._spec.frames.knots))
    scale = truth @ truth / (truth @ weights["estimate"])  # the evidence has no unit of its own
    print(found.loc[["a", "t0"]].round(3), (scale * weights).assign(truth=truth).round(2), sep="\n")
    print(f"r = {np.corrcoef(weights['estimate'], truth)[0, 1]:.3f}")
    if len(runs) > 1:
        print(pxd.compare(runs).tables["comparison"].round(4).to_string(index=False))
