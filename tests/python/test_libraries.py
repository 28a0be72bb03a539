"""`onnxport export` on `hf:`, `timm:` and `torchvision:`, with nothing downloaded."""

import json

import pytest
import timm
import torch
import torchvision
import transformers

from onnxport import _cli
from support import assert_agrees

SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 8,
}


def export(name, path, *options):
    status, out, _ = _cli.run(["export", name, str(path), "--json", *options])
    return status, json.loads(out)


def shapes(name, path, *options):
    status, report = export(name, path, *options)
    assert status == 0, report
    return {port["name"]: port["shape"] for port in report["inputs"]}


@pytest.fixture
def bert(tmp_path):
    model = transformers.BertModel(transformers.BertConfig(**SMALL, vocab_size=50)).eval()
    model.save_pretrained(tmp_path / "bert")
    return model, tmp_path / "bert"


def configure(folder, **settings):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))


def test_a_text_model(bert, path):
    model, folder = bert
    names = ["input_ids", "attention_mask", "token_type_ids"]
    assert shapes(f"hf:{folder}", path) == {name: ["B", "S"] for name in names}
    ids = torch.randint(50, (3, 5))
    assert_agrees(path, model, ids, torch.ones_like(ids), ids % 2)
    assert shapes(f"hf:{folder}", path, "--input", "input_ids:2,L") == {"input_ids": [2, "L"]}


def test_an_image_model(tmp_path, path):
    config = transformers.ViTConfig(**SMALL, image_size=32)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path / "vit")
    assert shapes(f"hf:{tmp_path / 'vit'}", path) == {"pixel_values": ["B", 3, 32, 32]}


@pytest.mark.parametrize("kind", [{"model_type": "own"}, {"architectures": ["OwnModel"]}, {}])
def test_no_code_of_a_repository_runs(kind, bert, path):
    _, folder = bert
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    configure(folder, auto_map={"AutoConfig": "own.Config", "AutoModel": "own.OwnModel"}, **kind)
    status, report = export(f"hf:{folder}", path, "--no-verify")
    assert status == (2 if kind else 0)
    assert not kind or "runs none from a repository" in report["diagnostics"][0]["message"]
    assert not (folder / "ran").exists()


def test_a_configuration_cannot_choose_a_kernel(bert, path):
    configure(bert[1], attn_implementation="someone/kernel")
    assert "input_ids" in shapes(f"hf:{bert[1]}", path, "--no-verify")


def test_weights_that_a_checkpoint_lacks_are_not_made_up(bert, path):
    configure(bert[1], architectures=["BertForSequenceClassification"])
    assert export(f"hf:{bert[1]}", path)[1]["diagnostics"][0]["code"] == "bad-weights"


def test_timm_with_weights_from_a_file(tmp_path, path):
    model = timm.create_model("test_convnext").eval()
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    found = shapes("timm:test_convnext", path, "--weights", str(tmp_path / "weights.pt"))
    assert found == {"x": ["B", 3, "H", "W"]}
    assert_agrees(path, model, torch.randn(2, 3, 40, 70))


def test_a_target_with_fixed_sizes_gets_the_examples(tmp_path, path):
    (tmp_path / "npu.json").write_text('{"name": "npu", "fixed_sizes": true}')
    options = "--weights", "none", "--no-verify", "--target", str(tmp_path / "npu.json")
    assert shapes("timm:test_resnet", path, *options) == {"x": [1, 3, 160, 160]}


def test_torchvision_asks_for_its_default_weights(path, monkeypatch):
    model, asked = torchvision.models.squeezenet1_1().eval(), []

    def download(weights, *args, **kwargs):
        asked.append(weights)
        return model.state_dict()

    monkeypatch.setattr(torchvision.models.WeightsEnum, "get_state_dict", download)
    options = "--input", "1,3,40,40", "--shapes", "auto"
    assert shapes("torchvision:squeezenet1_1", path, *options) == {"x": ["B", 3, "H", "W"]}
    assert asked == [torchvision.models.SqueezeNet1_1_Weights.DEFAULT]
    assert_agrees(path, model, torch.randn(2, 3, 33, 50))


@pytest.mark.parametrize("name", ["timm:no_such_net", "torchvision:no_such_net"])
def test_an_unknown_name(name, path):
    status, report = export(name, path, "--weights", "none")
    assert (status, report["diagnostics"][0]["code"]) == (2, "bad-factory")
