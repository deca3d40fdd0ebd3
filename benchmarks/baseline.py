"""The baseline: the paper's network and training step in plain eager float32 PyTorch, with the data in memory."""

import itertools
import math
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

from pixeldrift.stimuli.augment import Warp

BATCH, DRAWS, TRAINING_TRIALS = 256, 10, 16_250


def network() -> nn.Sequential:
    blocks = [
        [nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.InstanceNorm2d(b, eps=1e-6, affine=True), nn.MaxPool2d(2)]
        for a, b in itertools.pairwise([3, 64, 64, 128, 128, 128, 256])
    ]
    head = [nn.Flatten(), nn.Linear(1024, 1024), nn.ReLU(), nn.Dropout(0.5), nn.Linear(1024, 4)]
    return nn.Sequential(*itertools.chain(*blocks), *head)


def log_lik(rt: Tensor, response: Tensor, drift: Tensor, coordinates: Tensor) -> Tensor:
    """The textbook LBA density, with no lapses and no window: less work than pixeldrift's."""
    gap, start, t0 = coordinates.exp()[..., None].unbind(-2)
    t = (rt[:, None] - t0).clamp_min(1e-3)
    z1, z2 = gap / t - drift, (gap + start) / t - drift
    cdf1, cdf2 = torch.special.ndtr(z1), torch.special.ndtr(z2)
    pdf1, pdf2 = ((-z * z / 2).exp() / math.sqrt(math.tau) for z in (z1, z2))
    density = (drift * (cdf2 - cdf1) + pdf1 - pdf2) / start
    survival = (z2 * cdf2 + pdf2 - z1 * cdf1 - pdf1) * t / start
    return torch.where(nn.functional.one_hot(response, 4) > 0, density, survival).clamp_min(1e-10).log().sum(-1)


def training_step(pixels: Tensor, rt: Tensor, response: Tensor, network_only: bool = False) -> Callable[[], None]:
    """A function that takes one step on a random batch. `network_only` leaves out augmentation and likelihood."""
    device = pixels.device
    net, warp = network().to(device), Warp(128).to(device)
    mean = nn.Parameter(torch.tensor([-0.35, -0.35, -0.9], device=device))
    factor = nn.Parameter(0.1 * torch.eye(3, device=device))
    parameters = [*net.parameters(), mean, factor]
    adam = torch.optim.Adam(parameters, 1e-3)
    fixed = warp(pixels[:BATCH]).contiguous()

    def step() -> None:
        adam.zero_grad()
        if network_only:
            net(fixed).square().mean().backward()
        else:
            rows = torch.randint(len(pixels), (BATCH,), device=device)
            coordinates = mean + torch.randn(DRAWS, BATCH, 3, device=device) @ factor.tril().T
            fit = log_lik(rt[rows], response[rows], net(warp(pixels[rows]).contiguous()), coordinates).mean()
            prior = (coordinates - coordinates.exp().square() / 2).sum(-1).mean()
            (-fit - (prior + factor.diagonal().abs().log().sum()) / TRAINING_TRIALS).backward()
            nn.utils.clip_grad_value_(parameters, 5.0)
        adam.step()

    return step


def seconds_per_call(call: Callable[[], object], device: torch.device, calls: int) -> float:
    wait = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    wait()
    started = time.perf_counter()
    for _ in range(calls):
        call()
    wait()
    return (time.perf_counter() - started) / calls
