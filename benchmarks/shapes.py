"""Simulated tasks whose drifts depend on properties of the image that no column names."""

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import gaussian_filter

from pixeldrift.decision import MODELS
from pixeldrift.decision.observed import Windowed

LABELS = np.array(["disc", "square"])
WINDOW = (0.1, 3.0)
SLOPES = {"contrast": 0.6, "colour": 0.4, "position": -0.4}  # drift per unit; each runs from -1 to 1


def shapes(count, random):
    """A disc or a square on grey. The table has its `target`, and the contrast, colour and position to hide."""
    looks = pd.DataFrame(random.uniform(-1, 1, (count, 3)), columns=list(SLOPES)).assign(
        target=random.choice(LABELS, count)
    )
    y, x = np.mgrid[:96, :128]
    images = np.empty((count, 96, 128, 3), np.uint8)
    for image, (contrast, colour, position, target) in zip(images, looks.to_numpy(), strict=True):
        dx, dy = x - 64 - 40 * position, y - 48 - random.uniform(-20, 20)
        depth = 12.4 - np.maximum(abs(dx), abs(dy)) if target == "square" else 14 - np.hypot(dx, dy)  # equal areas
        tint = (60 + 35 * contrast) * np.array([1 + 0.3 * colour, 1 - 0.3 * colour, 1])
        image[:] = (128 + depth.clip(0, 1)[..., None] * tint).round()
    return images, looks


def scenes(count, random):
    """Photograph-like images: a textured disc or square among blobs, on a coloured 1/f background.

    The hidden `clutter`, from -1 to 1, sets the number of blobs and the roughness of the background.
    """
    looks = pd.DataFrame({"clutter": random.uniform(-1, 1, count), "target": random.choice(LABELS, count)})
    y, x = np.mgrid[:128, :128]
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(128), np.fft.fftfreq(128))).clip(1 / 128)

    def texture(exponent, contrast):
        noise = np.fft.ifft2(np.fft.fft2(random.normal(size=(3, 128, 128))) / frequency**exponent).real
        noise = np.tensordot(noise - noise.mean((1, 2), keepdims=True), 1 + 0.5 * random.normal(size=(3, 3)), (0, 0))
        return random.uniform(60, 190, 3) + contrast * noise / noise.std()

    images = np.empty((count, 128, 128, 3), np.uint8)
    for image, (clutter, target) in zip(images, looks.to_numpy(), strict=True):
        scene = texture(1.4 - 0.25 * clutter, random.uniform(20, 45))
        for _ in range(round(7 + 6 * clutter)):
            (cx, cy), (wide, tall) = random.uniform(0, 128, 2), random.uniform(3, 12, 2)
            scene[np.hypot((x - cx) / wide, (y - cy) / tall) < 1] = random.uniform(20, 235, 3)
        (cx, cy), size, turn = random.uniform(40, 88, 2), random.uniform(18, 30), random.uniform(0, np.pi)
        turned = ((x - cx) + 1j * (y - cy)) * np.exp(1j * turn)
        inside = (
            abs(turned) < size if target == "disc" else np.maximum(abs(turned.real), abs(turned.imag)) < 0.89 * size
        )
        scene[inside] = texture(1.0, 15)[inside]
        image[:] = gaussian_filter(scene, (0.6, 0.6, 0)).clip(0, 255)
    return images, looks


def lba(table, ease, b=1.5, A=0.5, t0=0.3, other=0.5):
    """The true distribution of each trial, on which the target's drift is `ease`."""

    def tensor(values):
        return torch.tensor(np.asarray(values, dtype=float))

    drift = np.where(table[["target"]].to_numpy() == LABELS, np.asarray(ease)[:, None], np.reshape(other, (-1, 1)))
    parameters = {name: tensor(values).reshape(-1, 1) for name, values in {"b": b, "A": A, "t0": t0}.items()}
    return Windowed(MODELS["lba"], tensor(drift), parameters, *tensor([0, *WINDOW]))


def play(table, truth, seed):
    """The table with `rt`, `response`, and their `true` log-likelihood."""
    rt, response = truth.sample(torch.Generator().manual_seed(seed))
    return table.assign(rt=rt.numpy(), response=LABELS[response], true=truth.log_density(rt, response).numpy())
