"""Hugging Face encoders, as tiny random models in local folders."""

import json
import pickle
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import pixeldrift as pxd
from pixeldrift.encoders.backbone import Backbone, download_notice, look_up, native_size

LAYERS = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
PATCHES = {**LAYERS, "image_size": 32, "patch_size": 8}
MEAN, SD = [0.2, 0.4, 0.6], [0.5, 0.25, 0.1]


def saved(kind, folder):
    torch.manual_seed(0)
    if kind == "resnet":
        settings = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8, 8], depths=[1, 1])
        model = transformers.ResNetForImageClassification(settings)
    elif kind == "vit":
        model = transformers.ViTForImageClassification(transformers.ViTConfig(**PATCHES))
    else:
        model = transformers.CLIPModel(transformers.CLIPConfig(text_config=LAYERS, vision_config=PATCHES))
    model.save_pretrained(folder)
    processor = {"image_processor_type": "ViTImageProcessor", "size": 32, "image_mean": MEAN, "image_std": SD}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return model.eval()


@pytest.mark.parametrize(("kind", "sides"), [("resnet", [12, 6]), ("vit", [6, 6]), ("clip", [6, 6])])
def test_features_and_maps_are_the_saved_models_own(kind, sides, tmp_path):
    theirs, name = saved(kind, tmp_path), f"hf:{tmp_path}"
    ours, images = Backbone(name, 32), torch.rand(3, 3, 32, 32)
    ours.download()
    scaled = (images - torch.tensor(MEAN)[:, None, None]) / torch.tensor(SD)[:, None, None]
    output = (theirs.vision_model if kind == "clip" else theirs.base_model)(scaled, output_hidden_states=True)
    features, maps = ours.eval().stages(images)
    expected = output.last_hidden_state[:, 0] if kind == "vit" else output.pooler_output.flatten(1)
    torch.testing.assert_close(features, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(ours(images), features)
    torch.testing.assert_close(pickle.loads(pickle.dumps(ours))(images), features)
    first = output.hidden_states[1]
    torch.testing.assert_close(
        maps["stage1"][:, :, 1, 2], first[:, :, 1, 2] if kind == "resnet" else first[:, 1 + 4 + 2], atol=1e-4, rtol=1e-4
    )
    assert [values.shape[2] for values in ours.stages(torch.rand(1, 3, 48, 48))[1].values()] == sides
    assert native_size(name) == 32
    assert download_notice(name) is None


def test_a_run_predicts_and_lends_its_encoder_once_the_model_is_gone(tmp_path, token_effort):
    saved("vit", tmp_path / "model")
    random = np.random.default_rng(0)
    images = random.random((120, 32, 32, 3))
    table = pd.DataFrame({"response": random.choice(["a", "b"], 120)})
    options = {"decision": "choice", "quiet": True}
    run = pxd.fit(table, images, encoder=f"hf:{tmp_path / 'model'}", image_size=40, out=tmp_path / "run", **options)
    shutil.rmtree(tmp_path / "model")
    again = pxd.predict(tmp_path / "run", table, images=images, quiet=True)
    np.testing.assert_allclose(again["p_a"], run.predict(table, images, quiet=True)["p_a"], atol=1e-6)
    assert list(pxd.load(tmp_path / "run").activations(table, images).layers) == ["stage1", "stage2", "output"]
    assert pxd.fit(table, images, encoder=tmp_path / "run", **options).record["model"]["architecture"]["size"] == 32


def test_what_cannot_be_an_encoder_is_refused_with_the_fix(tmp_path, monkeypatch):
    name = f"hf:{tmp_path}"
    with pytest.raises(pxd.InputError, match=r"no config\.json could be read"):
        look_up(f"{name}/missing")
    transformers.BertConfig(**LAYERS).save_pretrained(tmp_path)
    with pytest.raises(pxd.InputError, match="is a bert model, which does not turn an image into features"):
        look_up(name)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Mine"}}))
    with pytest.raises(pxd.InputError, match="runs no code that comes with one"):
        look_up(name)
    torch.save(saved("resnet", tmp_path).state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(pxd.InputError, match=r"has no model\.safetensors"):
        Backbone(name, 32).download()
    (tmp_path / "preprocessor_config.json").unlink()
    with pytest.raises(pxd.InputError, match="how to scale the pixels"):
        look_up(name)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(pxd.InputError, match=r"pip install 'pixeldrift\[hf\]'"):
        look_up(name)


def test_a_download_is_announced(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert "timm/resnet18.a1_in1k from huggingface.co" in download_notice("timm:resnet18.a1_in1k")
