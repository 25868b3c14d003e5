"""--half on archives, judged by PyTorch on the original."""

import pytest
import torch
from support.command import run
from support.exports import FORMS, Module, fold_archive, noise, parameter, save
from torch import nn
from torch.nn import functional

X = noise(4, 8)
LOWEST = torch.finfo(torch.float32).min


def halve(folder, module, inputs=(X,), form="exported", half="float16", **options):
    source = save(folder / "model.pt2", module, inputs, form, **options)
    folded = fold_archive(source, "--half", half)
    tolerance = 1e-2 if half == "float16" else 8e-2
    folded.assert_same(inputs, rtol=tolerance, atol=tolerance)
    return folded


def dtypes(folded):
    """What the archive records for each operator's results."""
    found = {}
    for module in folded.after.graph_module.modules():
        for node in module.graph.nodes:
            if node.op == "call_function" and isinstance(node.meta.get("val"), torch.Tensor):
                found.setdefault(node.target.__name__.split(".")[0], set()).add(
                    node.meta["val"].dtype
                )
    return found


def layer(inputs=8, outputs=8):
    torch.manual_seed(inputs + outputs)
    return nn.Linear(inputs, outputs)


def block(m, x, padding):
    h = m.up(x * 300).to(torch.float32)
    h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)
    angles = torch.outer(torch.arange(x.shape[0]).float() + 5001, m.frequencies)
    h = h * angles.cos()
    mask = torch.full((x.shape[0], x.shape[0]), LOWEST).triu(1)
    scores = (h @ h.T / 8 + mask).masked_fill(padding, LOWEST)
    return m.down(scores.softmax(-1, dtype=torch.float32) @ h)


@pytest.mark.parametrize(("form", "half"), list(zip(FORMS, ["float16", "bfloat16"], strict=True)))
def test_a_transformer_block(tmp_path, form, half):
    module = Module(block, up=layer(), down=layer(8, 3), frequencies=noise(8))
    folded = halve(tmp_path, module, (X, torch.arange(4) > 2), form, half, dynamic=[[0], [0]])
    found, dtype = dtypes(folded), getattr(torch, half)
    assert found["pow"] == found["rsqrt"] == found["cos"] == {torch.float32}
    assert found.get("softmax", found.get("_softmax")) == found["full"] == {dtype}
    assert folded.after.state_dict["up.bias"].dtype == dtype
    assert folded.after.module()(X, torch.ones(4, dtype=torch.bool)).isfinite().all()


def writes_in_place(m, x):
    h = m.layer(x).relu_()
    h[:, :2] += x[:, :2]
    steps = m.layer(h)
    steps[0].exp_()
    m.total.add_(h.sum(0))
    x.mul_(2)
    return h, steps, m.total + 1


@pytest.mark.parametrize("form", FORMS)
def test_writes_reach_their_tensors_and_buffers_keep_their_type(tmp_path, form):
    module = Module(writes_in_place, layer=layer(), total=torch.zeros(8))
    folded = halve(tmp_path, module, form=form)
    assert folded.after.state_dict["total"].dtype == torch.float32
    assert folded.after.state_dict["layer.bias"].dtype == torch.float16
    assert dtypes(folded).get("relu_", dtypes(folded).get("relu")) == {torch.float16}


def test_branches_take_their_weights_in_half_precision(tmp_path):
    def choose(m, x):
        return torch.cond(x.sum() > 0, lambda x: x @ m.a, lambda x: (x @ m.b).tanh(), (x,))

    folded = halve(tmp_path, Module(choose, a=parameter(8, 8), b=parameter(8, 8, seed=1)))
    folded.assert_same((-X,), rtol=1e-2, atol=1e-2)
    assert {x.dtype for x in folded.after.state_dict.values()} == {torch.float16}


def test_batch_norm_keeps_its_statistics_and_strides_survive(tmp_path):
    norm = nn.BatchNorm2d(3).eval()
    norm.running_mean.copy_(noise(3))
    norm.running_var.fill_(1e6)
    conv = nn.Conv2d(3, 3, 3).to(memory_format=torch.channels_last)
    module = Module(
        lambda m, x: m.norm(m.conv(x).relu()).permute(0, 2, 3, 1).view(-1), conv=conv, norm=norm
    )
    folded = halve(tmp_path, module, (noise(2, 3, 5, 5),))
    assert folded.after.state_dict["norm.running_var"].dtype == torch.float32
    assert folded.after.state_dict["conv.weight"].stride() == conv.weight.stride()
    assert dtypes(folded)["batch_norm"] == {torch.float16}


def test_a_tied_weight_is_stored_once(tmp_path):
    module = Module(
        lambda m, ids: functional.linear(functional.embedding(ids, m.table) / 64, m.table),
        table=parameter(1 << 14, 64),
    )
    folded = halve(tmp_path, module, (torch.arange(3),), "decomposed")
    assert folded.output.stat().st_size < 0.55 * folded.source.stat().st_size


def test_quantizing_is_left_to_torchao(tmp_path):
    source = save(tmp_path / "model.pt2", layer(), (X,))
    done = run("fold", source, "-o", tmp_path / "out.pt2", "--quantize", "int4", status=None)
    assert "torchao" in done.stderr
    assert not (tmp_path / "out.pt2").exists()
