import pytest
import torch
from torch import nn

from pixeldrift import InputError
from pixeldrift.encoders import vgg
from pixeldrift.encoders.compact import compact_encoder
from pixeldrift.encoders.inspect import count_features, layer_reader
from pixeldrift.encoders.paper import paper_encoder


@pytest.mark.parametrize("size", [128, 75])
def test_the_paper_encoder_is_the_papers_network(size):
    torch.manual_seed(0)
    ours, layers, inputs = paper_encoder(size).eval(), [], 3
    for outputs in (64, 64, 128, 128, 128, 256):
        norm = nn.InstanceNorm2d(outputs, eps=1e-6, affine=True)
        layers += [nn.Conv2d(inputs, outputs, 3, padding="same"), nn.ReLU(), norm, nn.MaxPool2d(2)]
        inputs = outputs
    theirs = nn.Sequential(*layers, nn.Flatten(), nn.Linear(256 * (size // 64) ** 2, 1024), nn.ReLU())
    for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert mine.shape == other.shape
        other.data = mine.data
    images = torch.rand(2, 3, size, size)
    torch.testing.assert_close(ours(images.clone()), theirs(images), atol=5e-3, rtol=5e-3)
    assert ours.dropout.p == 0.5
    assert ours.conv3.conv.weight.var().item() == pytest.approx(1 / (64 * 9), rel=0.03)


def test_activations_are_spatial_maxima_after_the_relu():
    encoder, images = paper_encoder(64), torch.rand(3, 3, 64, 64)
    layers = layer_reader(encoder, torch.device("cpu"))(images.clone())
    assert list(layers) == ["conv1", "conv2", "conv3", "conv4", "conv5", "conv6", "fc1"]
    assert [values.shape[1] for values in layers.values()] == [64, 64, 128, 128, 128, 256, 1024]
    torch.testing.assert_close(layers["conv1"], encoder.conv1.conv(images).relu().amax((2, 3)))


def test_the_compact_encoder_predicts_with_the_function_that_it_trained():
    torch.manual_seed(0)
    encoder, images = compact_encoder(128), torch.rand(4, 3, 128, 128) * torch.rand(4, 3, 1, 1)
    with torch.no_grad():
        for _ in range(150):
            trained = encoder(images.clone())
        torch.testing.assert_close(encoder.eval()(images), trained, atol=0.03, rtol=0)


@pytest.mark.parametrize(
    ("module", "message"),
    [(nn.Conv2d(1, 4, 3), r"failed on a test image.*\(N, 3, 32, 32\)"), (nn.Flatten(0), "returned shape")],
)
def test_a_module_that_does_not_fit_gets_advice(module, message):
    with pytest.raises(InputError, match=message):
        count_features(module, 32)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path))


def refuse():
    raise OSError("no network")


def test_the_vgg_layers_are_fetched_once_and_fit(empty_cache, monkeypatch):
    try:
        weights = vgg.vgg_start()
    except InputError:
        pytest.skip("the model hub cannot be reached")
    assert not paper_encoder(64).load_state_dict(weights, strict=False).unexpected_keys
    assert weights["conv1.conv.weight"].std().item() == pytest.approx(0.2509, abs=1e-3)
    monkeypatch.setattr(vgg, "_download", refuse)
    assert vgg.vgg_start()["conv2.conv.weight"].equal(weights["conv2.conv.weight"])


def test_no_network_names_the_ways_out(empty_cache, monkeypatch):
    monkeypatch.setattr(vgg, "_download", refuse)
    with pytest.raises(InputError, match="--no-pretrained"):
        vgg.vgg_start()
