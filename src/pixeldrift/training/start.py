"""Builds a network and gives it its starting weights."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from pixeldrift.encoders.backbone import Backbone, is_published
from pixeldrift.encoders.paper import lecun_normal
from pixeldrift.encoders.standardise import Standardise
from pixeldrift.encoders.vgg import vgg_start
from pixeldrift.model.settings import CUSTOM, Settings
from pixeldrift.model.spec import Spec
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.training.devices import Feed
from pixeldrift.training.frames import FrameFeed
from pixeldrift.training.network import Network, build_encoder


def describe_start(settings: Settings) -> str:
    """Where the encoder's weights came from, for the report."""
    if settings.reused:
        return "the weights of an earlier run"
    if is_published(settings.encoder):
        return f"the published weights of {settings.encoder}" if settings.pretrained else "random weights"
    if settings.encoder == CUSTOM:
        return "the weights that it was given"
    vgg = settings.encoder == "paper" and settings.pretrained
    return "random weights, with the first two layers of VGG-16" if vgg else "random weights"


def new_network(spec: Spec, settings: Settings, encoder: nn.Module | None = None, restart: int = 0) -> Network:
    """A network on the CPU, whose weights depend on the seed and the restart alone. It seeds PyTorch's generator."""
    _seed(settings, restart)
    network = Network(spec, encoder)
    if encoder is None:
        _fetch_weights(network.encoder, settings)
    _start_readout(network, settings)
    return network


def new_encoder(spec: Spec, settings: Settings) -> nn.Module:
    """The encoder of a `new_network`, alone."""
    _seed(settings, 0)
    _fetch_weights(encoder := build_encoder(spec), settings)
    return encoder


def _seed(settings: Settings, restart: int) -> None:
    torch.manual_seed(int(np.random.default_rng([settings.seed, restart]).integers(2**62)))


def _fetch_weights(encoder: nn.Module, settings: Settings) -> None:
    if settings.pretrained and settings.encoder == "paper":
        encoder.load_state_dict(vgg_start(), strict=False)
    elif settings.pretrained and isinstance(encoder, Backbone):
        encoder.download()


@torch.no_grad()
def _start_readout(network: Network, settings: Settings) -> None:
    lecun_normal(network.readout)
    if network.columns.frozen:
        network.readout.weight.zero_()
    elif settings.recipe == "fast":
        # Every drift starts at 1, far from the all-negative state that the paper's failed fits fell into.
        weight = network.readout.weight.view(network.choices, -1, network.readout.in_features)
        weight.mul_(0.3)[:, : -1 : network.columns.outputs] = 0
        network.readout.bias.view(network.choices, -1)[:, 0] = 1


def adapt_input(encoder: nn.Module, feed: Feed | FrameFeed, training: TrialTensors) -> None:
    """Centre and scale a built-in encoder's input on up to 512 training images."""
    distinct = np.unique(training.image.cpu().numpy())
    for layer in encoder.modules():
        if isinstance(layer, Standardise):
            sample = distinct[:: -(-len(distinct) // max(8, 512 * 128**2 // layer.offset.shape[-1] ** 2))]
            layer.adapt(feed.sample(sample))


def for_naming(spec: Spec) -> Spec:
    """A model whose network is like this one's but has a plain readout, to train on labels."""
    assert spec.readout is not None
    return replace(spec, readout=replace(spec.readout, plain=1, columns=(), grids=False))
