"""--weights: exports without weights, bound to their checkpoints, load and run."""

import json
from zipfile import ZipFile

import pytest
import torch
from support.checkpoints import save_peft, save_tensors
from support.command import fold, run
from support.exports import FORMS, Module, noise, save
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode

IDS = torch.tensor([[3, 1, 4, 1, 5]])


class Language(nn.Module):
    """It has ties, a buffer that no state_dict holds, and calls that name a device."""

    def __init__(self, is_tied=True):
        super().__init__()
        self.embed = nn.Embedding(300, 8)
        self.mix = nn.Linear(8, 8)
        self.head = nn.Linear(8, 300, bias=False)
        self.nothing = nn.Parameter(torch.empty(0))
        if is_tied:
            self.head.weight = self.embed.weight
        for name in ("inv_freq", "unread"):
            self.register_buffer(name, torch.arange(8.0) / 8, persistent=False)

    def forward(self, ids):
        with torch.no_grad():
            places = torch.arange(ids.shape[1], device=ids.device).to(ids.device, torch.float32)
        x = self.mix(self.embed(ids) + places[:, None] * self.inv_freq)
        return self.head(x), self.nothing + 1


def wrapped(inner):
    return Module(lambda self, *inputs: self.net(*inputs), net=inner)


def weightless(path, make, inputs, form="exported", mode=None):
    with mode or torch.device("meta"):
        inputs = tuple(torch.empty(x.shape, dtype=x.dtype) for x in inputs)
        return save(path, make(), inputs, form)


def checkpoint(folder, model, *left_out):
    tensors = {k: v for k, v in model.state_dict().items() if k not in left_out}
    return "--weights", save_tensors(folder / "model.safetensors", tensors)


def buffers(folder, model):
    return "--weights", save_tensors(folder / "more.safetensors", {"inv_freq": model.inv_freq})


@pytest.mark.parametrize("options", [(), ("--no-fold",)])
@pytest.mark.parametrize("form", FORMS)
def test_a_meta_export_loads_and_runs(tmp_path, form, options):
    model, output = Language(), tmp_path / "out.pt2"
    source = weightless(tmp_path / "meta.pt2", lambda: wrapped(Language()), (IDS,), form)
    weights = *checkpoint(tmp_path, model, "head.weight"), *buffers(tmp_path, model)
    assert not fold(source, output, *weights, *options)["warnings"]
    torch.testing.assert_close(torch.export.load(output).module()(IDS), model(IDS))
    with ZipFile(output) as archive:
        assert archive.testzip() is None
        assert not any(b'"meta"' in archive.read(name) for name in archive.namelist())
        assert [entry.file_size for entry in archive.infolist()].count(300 * 8 * 4) == 1


def test_what_no_checkpoint_holds_is_named(tmp_path):
    model, output = Language(is_tied=False), tmp_path / "out.pt2"
    source = weightless(tmp_path / "meta.pt2", lambda: Language(is_tied=False), (IDS,))
    message = run("fold", source, "-o", output, *checkpoint(tmp_path, model), status=1).stderr
    assert "lacks 'inv_freq' (" in message and "one more --weights" in message
    weights = *checkpoint(tmp_path, model, "head.weight"), *buffers(tmp_path, model)
    assert "lacks 'head.weight'" in run("fold", source, "-o", output, *weights, status=1).stderr
    assert not output.exists()


def convolution():
    layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Conv2d(4, 2, 2))
    layers[2].weight = nn.Parameter(layers[2].weight.contiguous(memory_format=torch.channels_last))
    return layers.eval()


@pytest.mark.parametrize("kind", ["meta", "fake", "with other values"])
def test_strides_and_dtypes_are_the_graphs(tmp_path, kind):
    model, x = convolution().bfloat16(), noise(1, 3, 6, 6)
    mode = {"fake": FakeTensorMode(), "with other values": torch.device("cpu")}.get(kind)
    source = weightless(tmp_path / "in.pt2", convolution, (x,), mode=mode)
    fold(source, tmp_path / "out.pt2", *checkpoint(tmp_path, model))
    program = torch.export.load(tmp_path / "out.pt2")
    torch.testing.assert_close(program.module()(x), model.float()(x))
    assert program.state_dict["2.weight"].stride() == model[2].weight.stride()


def test_a_bound_buffer_is_still_updated(tmp_path):
    def counter():
        return Module(lambda self, x: x * self.count.add_(1), count=torch.full((2,), 5.0))

    source = weightless(tmp_path / "meta.pt2", counter, (torch.ones(2),))
    fold(source, tmp_path / "out.pt2", *checkpoint(tmp_path, counter()))
    module = torch.export.load(tmp_path / "out.pt2").module()
    assert [module(torch.ones(2))[0].item() for _ in range(2)] == [6, 7]


def test_attention_may_have_other_strides_than_on_meta(tmp_path):
    def forward(self, x):
        heads = self.fc(x).view(2, 5, 4, 8).transpose(1, 2)
        mixed = nn.functional.scaled_dot_product_attention(heads, heads, heads)
        return (mixed * 2).contiguous().view(8, 5, 8)

    def make():
        return Module(forward, fc=nn.Linear(32, 32))

    model, x = make(), noise(2, 5, 32)
    source = weightless(tmp_path / "meta.pt2", make, (x,))
    fold(source, tmp_path / "out.pt2", *checkpoint(tmp_path, model))
    torch.testing.assert_close(torch.export.load(tmp_path / "out.pt2").module()(x), model(x))


def test_a_meta_export_splits(tmp_path):
    def make():
        return nn.Sequential(*(nn.Linear(512, 512) for _ in range(4)))

    model, x = make(), noise(2, 512)
    source = weightless(tmp_path / "meta.pt2", make, (x,))
    options = "--compiler", "torch-tensorrt", "--host-budget", "10MiB", "--fold-host-budget", "1GiB"
    run("split", source, "-o", tmp_path / "pieces", *checkpoint(tmp_path, model), *options)
    pieces = json.loads((tmp_path / "pieces" / "manifest.json").read_text())["pieces"]
    assert len(pieces) > 1
    results = (x,)
    for piece in pieces:
        results = torch.export.load(tmp_path / "pieces" / piece["file"]).module()(*results)
    torch.testing.assert_close(results[0], model(x))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("is_meta", [False, True])
def test_an_adapter_is_merged_and_its_saved_head_untied(tmp_path, form, is_meta):
    model, path = Language(), tmp_path / "in.pt2"
    down, up, head = noise(2, 8), noise(8, 2), noise(300, 8)
    tensors = {"mix.lora_A.weight": down, "mix.lora_B.weight": up, "head.weight": head}
    options = ["--adapter", save_peft(tmp_path / "a", tensors, lora_alpha=1, fan_in_fan_out=True)]
    if is_meta:
        weightless(path, Language, (IDS,), form)
        options += [*checkpoint(tmp_path, model, "head.weight"), *buffers(tmp_path, model)]
    else:
        save(path, model, (IDS,), form)
    fold(path, tmp_path / "out.pt2", *options)
    model.mix.weight.data += up @ down / 2
    model.head.weight = nn.Parameter(head)
    torch.testing.assert_close(torch.export.load(tmp_path / "out.pt2").module()(IDS), model(IDS))
