"""Times our samplers beside those of ssm-simulators, on one thread, and compares what they draw.

pip install ssm-simulators && python benchmarks/samplers.py
"""

import time

import numpy as np
import torch
from ssms.basic_simulators.simulator import simulator

from pixeldrift.decision import MODELS

CASES = [  # our model, drifts and parameters; their model and parameters
    ("ddm-simple", [-1, 1], {"a": 2, "z": 0.4, "t0": 0.3, "sv": 0}, "ddm", {"v": 1, "a": 1, "z": 0.4, "t": 0.3}),
    (
        "ddm", [-3, 3], {"a": 1.2, "z": 0.5, "t0": 0.3, "sv": 1},
        "ddm_sdv", {"v": 3, "a": 0.6, "z": 0.5, "t": 0.3, "sv": 1},
    ),
    (
        "rdm", [2.5, 1, 0.5], {"b": 1.5, "t0": 0.3},
        "racing_diffusion_3", {"v0": 2.5, "v1": 1, "v2": 0.5, "A": 0, "b": 1.5, "t": 0.3},
    ),
    ("lba-truncated", [3, 1], {"b": 1.5, "A": 0.5, "t0": 0}, "lba2", {"A": 0.5, "b": 1.5, "v0": 3, "v1": 1}),
]  # fmt: skip


def fastest(draw, *arguments, **options):
    times = []
    for _ in range(3):
        started = time.process_time()
        drawn = draw(*arguments, **options)
        times.append(time.process_time() - started)
    return min(times), drawn


def described(rt, response):
    return f"median RT {np.median(rt):.3f}, last response {np.mean(response == response.max()):.3f}"


torch.set_num_threads(1)
for name, drifts, parameters, theirs, theta in CASES:
    for count in (1000, 200_000):
        drift = torch.tensor(drifts, dtype=torch.float64).expand(count, -1).contiguous()
        own = {key: torch.tensor([value], dtype=torch.float64) for key, value in parameters.items()}
        ours, (rt, response) = fastest(MODELS[name].sample, drift, own, torch.Generator().manual_seed(0))
        other, drawn = fastest(simulator, theta, theirs, n_samples=count, sigma_noise=1, random_state=0)
        print(f"{name}, {count:,} trials: {1000 * ours:.2f} against {1000 * other:.2f} ms, {other / ours:.1f}x")
    print(f"  ours: {described(rt.numpy(), response.numpy())}\n  theirs: {described(drawn['rts'], drawn['choices'])}")
