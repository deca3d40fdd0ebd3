"""Trains the network that gives the leaky competing accumulator's density, and measures it. All data are simulated.

    python benchmarks/lca.py train|accuracy

`train` replaces the package's weights. It takes about 10 CPU minutes, and needs PyTorch 2.9 or later.
"""

import math
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from pixeldrift.decision.lca import hazards, paths

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from competing_paths import simulate, total_variation

SHARES = {2: 26, 3: 18, 4: 22, 5: 8, 6: 8, 8: 6, 11: 3, 16: 3}  # of the models, by their number of responses
BATCHES, BATCH, TRIALS, STEPS = 16, 384, 32, 500  # batches for each share; models in one; trials of each; most steps
EPOCHS = 15


def models(count, choices, generator):
    """Drifts, thresholds, leaks and inhibitions across the range, and most densely where fits to people lie."""

    def uniform(columns=1):
        return torch.rand(count, columns, generator=generator)

    def normal():
        return torch.randn(count, choices, generator=generator)

    def rate(most):
        return 2.5 * (uniform() * (0.12 + math.log1p(most / 2.5)) - 0.08).expm1().clamp_min(0)

    leak, inhibition = rate(hazards.FASTEST), rate(hazards.most_inhibition(choices))
    best = leak * (0.4 + 0.4 * uniform()) + 2.5 * (1.6 * uniform() + 1.6 * uniform() ** 2 - 0.8 * uniform() ** 4).sinh()
    gaps = (best.abs() + 2) * 1.4 * uniform() ** 1.7
    gaps = gaps * (1 + uniform() * normal() * uniform().gt(0.25)).abs()
    gaps[:, 0] = 0
    size = 0.25 * uniform() ** 1.5 * normal()
    threshold = (size - size.mean(1, keepdim=True)).exp().clamp(*hazards.THRESHOLDS)
    return (best - gaps).clamp(*hazards.DRIFTS), threshold, leak, inhibition


def simulated(values, trials, steps, generator):
    """Times and winners (trials, models). A trial that outlasts the steps has their end as its time, and -1."""
    drift, threshold, leak, inhibition = (own.repeat(trials, 1) for own in values)
    time, winner = paths.race(drift, threshold, leak[:, 0], inhibition[:, 0], steps, generator)
    end = steps * paths.step_length(leak, inhibition, drift.shape[1])[:, 0]
    return time.minimum(end).view(trials, -1), winner.masked_fill(time.isinf(), -1).view(trials, -1)


def training_data(generator):
    for choices, share in SHARES.items():
        for _ in range(share * BATCHES // 8):
            values = models(8 * BATCH, choices, generator)
            time, winner = simulated(values, TRIALS, STEPS, generator)
            parts = (own.contiguous().split(BATCH) for own in (*values, time.T, winner.T.char()))
            yield from zip(*parts, strict=True)


def loss(network, drift, threshold, leak, inhibition, time, winner):
    numbers = network(drift, threshold, leak, inhibition, torch.ones_like(drift))
    # Trials take the place of the responses' axis, along which the arithmetic is fastest.
    hazard, total = hazards.hazards(time[:, None], numbers[:, :, None])
    own = hazard.gather(1, winner.clamp_min(0).long()[:, None])[:, 0] * (winner >= 0)
    return (total.sum(1) - own).mean()


def fitted(batches, epochs, generator):
    torch.manual_seed(0)
    network, steps = hazards.Hazards(), int(epochs * len(batches))
    network.last.weight.data *= 0.05
    inner = [layer.weight for layer in (*network.own, *network.shared, *network.after)]
    others = [own for own in network.parameters() if all(own is not weight for weight in inner)]
    optimisers = torch.optim.Muon(inner, 0.008, 0.01), torch.optim.Adam(others, 0.003, (0.9, 0.99), fused=True)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(own, lambda step: min((step + 1) / 200, (1 - step / steps) ** 1.5))
        for own in optimisers
    ]
    order = torch.cat([torch.randperm(len(batches), generator=generator) for _ in range(math.ceil(epochs))])
    for place in order[:steps].tolist():
        network.zero_grad()
        loss(network, *batches[place]).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        for own in (*optimisers, *schedules):
            own.step()
    return network


def train():
    generator = torch.Generator().manual_seed(0)
    save_file(fitted(list(training_data(generator)), EPOCHS, generator).state_dict(), hazards.WEIGHTS)


CASES = {  # drifts, b, leak and inhibition
    "two responses, balanced": ([3.0, 1.5], 1.2, 3.0, 3.0),
    "two, leak rules": ([4.0, 3.0], 1.2, 5.0, 1.0),
    "two, inhibition rules": ([4.0, 3.0], 1.2, 1.0, 8.0),
    "three, strong drifts": ([12.0, 10.0, 9.0], 1.2, 4.0, 4.0),
    "four, a target and a distractor": ([4.5, 2.0, 0.5, 0.5], 1.4, 2.0, 3.0),
    "eight": ([5.0, *[1.5] * 7], 1.3, 2.0, 2.0),
}


def accuracy():
    """Total variation, first from an independent simulation, and then across the range from the package's own."""
    for name, values in CASES.items():
        print(f"{name}: {total_variation(*values, *simulate(*values, 100_000, np.random.default_rng(0))):.4f}")
    generator = torch.Generator().manual_seed(1)
    for choices, count in {2: 25, 3: 20, 4: 20, 8: 8, 16: 4}.items():
        found = []
        for _ in range(count):
            values = models(1, choices, generator)
            time, winner = (own[:, 0].numpy() for own in simulated(values, 50_000, STEPS, generator))
            found.append(total_variation(*(own[0].tolist() for own in values), time, winner))
        print(f"{count} new models of {choices} responses: median {np.median(found):.4f}, worst {max(found):.4f}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    {"train": train, "accuracy": accuracy}[sys.argv[1]]()
