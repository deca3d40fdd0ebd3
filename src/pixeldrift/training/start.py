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
from pixeldrift.model.spec import Readout, Spec
from pixeldrift.model.tensors import TrialTensors
from pixeldrift.training.devices import Feed
from pixeldrift.training.network import Network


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
    torch.manual_seed(int(np.random.default_rng([settings.seed, restart]).integers(2**62)))
    network = Network(spec, encoder)
    if encoder is None and settings.pretrained:
        _fetch_weights(network)
    _start_readout(network, settings)
    return network


def _fetch_weights(network: Network) -> None:
    if network.kind == "paper":
        network.encoder.load_state_dict(vgg_start(), strict=False)
    elif isinstance(network.encoder, Backbone):
        network.encoder.download()


@torch.no_grad()
def _start_readout(network: Network, settings: Settings) -> None:
    lecun_normal(network.readout)
    if network.frozen:
        network.readout.weight.zero_()
    elif settings.recipe == "fast":
        # Every drift starts at 1, far from the all-negative state that the paper's failed fits fell into.
        weight = network.readout.weight.view(network.choices, -1, network.readout.in_features)
        weight.mul_(0.3)[:, : -1 : network.columns.outputs] = 0
        network.readout.bias.view(network.choices, -1)[:, 0] = 1


def adapt_input(network: Network, feed: Feed, training: TrialTensors) -> None:
    """Centre and scale a built-in encoder's input on up to 512 training images."""
    distinct = np.unique(training.image.cpu().numpy())
    sample = distinct[:: -(-len(distinct) // max(8, 512 * 128**2 // feed.store.shape[1] ** 2))]
    for layer in network.modules():
        if isinstance(layer, Standardise):
            layer.adapt(next(feed.inputs(sample, len(sample))))


def for_naming(spec: Spec) -> Spec:
    """A model whose network is like this one's but has a plain readout, to train on labels."""
    assert spec.readout is not None
    return replace(spec, readout=Readout(1, spec.readout.channels))
