"""The shared rewrites on archives, beside what writes, aliases and strides forbid."""

import pytest
import torch
from support.command import plan
from support.exports import FORMS, Module, fold_and_compare, fold_archive, noise, parameter, save
from torch import nn

X = noise(2, 4, 6)


def written_later(m, x):
    y = x * 1
    y.add_(1)
    return (y + x).sin()


def read_after_a_write(m, x):
    y = x.sin()
    wide = y.double()
    y.mul_(2)
    return wide.float() + y


@pytest.mark.parametrize(
    ("function", "left"),
    [
        (lambda m, x: torch.dropout(x * 1, 0.5, False)[:, 0:].sin(), "sin"),
        (lambda m, x: x.cos().double().float().sin(), "cos sin"),
        (lambda m, x: x.transpose(0, 1).transpose(1, 2).sin(), "permute sin"),
        (lambda m, x: x.view(8, 6).view(48).unsqueeze(0).sin(), "reshape sin"),
        (lambda m, x: x[:, :, 1:][:, :, ::2].sin(), "slice sin"),
        (lambda m, x: torch.cat([torch.cat([x, x.cos()]), x]).sin(), "cos cat sin"),
        (lambda m, x: (x.long() * 1.0).sin(), "_assert_tensor_metadata to mul sin"),
        (lambda m, x: (x * 1).view(8, 6), "mul view"),
        (lambda m, x: x.mT.contiguous().view(48).sin(), "mT contiguous view sin"),
        (lambda m, x: x.mT.flatten().view(2, 6, 4).view(48).sin(), "mT flatten sin"),
        (lambda m, x: x.cos().detach().sin(), "cos detach sin"),
        (lambda m, x: (x.cos() * (1 / x)).sin(), "cos div sin"),
        (lambda m, x: (2 / x).sin(), "reciprocal mul sin"),
        (written_later, "mul add_ add sin"),
        (read_after_a_write, "sin to mul_ to add"),
    ],
)
def test_chains(tmp_path, function, left):
    assert " ".join(fold_and_compare(tmp_path, Module(function), (X,)).operators) == left


def test_reshapes_merge_at_dynamic_sizes(tmp_path):
    module = Module(lambda m, x: x.view(-1, 6).view(x.shape[0], 2, 12).sin())
    folded = fold_and_compare(tmp_path, module, (X,), dynamic=[[0]], others=[(noise(5, 4, 6),)])
    assert folded.operators == ["sym_size", "reshape", "sin"]


@pytest.mark.parametrize("form", FORMS)
def test_scale_bias_and_batch_norm_go_into_a_linear_layer(tmp_path, form):
    norm = nn.BatchNorm1d(5).eval()
    norm.running_mean.copy_(noise(5))
    module = Module(
        lambda m, x: (m.norm(m.layer(x)) * m.gain - 2).relu_(),
        layer=nn.Linear(6, 5),
        norm=norm,
        gain=parameter(5),
    )
    folded = fold_and_compare(tmp_path, module, (noise(3, 6),), form)
    assert folded.operators in (["linear", "relu_"], ["addmm", "relu"])


def test_equal_weights_are_stored_once_unless_one_is_written(tmp_path):
    def forward(m, x):
        m.counter.add_(1)
        return (x * m.first + m.second) * m.counter

    members = {name: noise(6) for name in ("first", "second", "counter")}
    folded = fold_and_compare(tmp_path, Module(forward, **members), (X,))
    assert sorted(folded.after.state_dict) == ["counter", "first"]


def test_a_buffer_does_not_become_an_equal_parameter(tmp_path):
    """A new BatchNorm has the same zeros in its bias and its running mean."""
    folded = fold_and_compare(tmp_path, nn.BatchNorm1d(4).eval(), (X,))
    assert len(folded.after.state_dict) == 4


class Adapted(nn.Module):
    """A layer with adapters, computed in the steps that PEFT takes."""

    def __init__(self, base, *pairs):
        super().__init__()
        self.base, self.dropout = base, nn.Dropout(0.1)
        self.pairs = nn.ModuleList(nn.Sequential(*pair) for pair in pairs)

    def forward(self, x):
        result = self.base(x)
        dtype = result.dtype
        for down, up in self.pairs:
            if x.is_floating_point():
                x = self.dropout(x.to(down.weight.dtype))
            result = result + up(down(x)) * 1.5
        return result.to(dtype)


def linear(base_dtype=torch.float32):
    pairs = [(nn.Linear(24, r, False), nn.Linear(r, 32, False)) for r in (2, 3)]
    return Adapted(nn.Linear(24, 32).to(base_dtype), *pairs)


LAYERS = {
    "linear": lambda: (linear(), noise(2, 5, 24)),
    "strided": lambda: (linear().requires_grad_(False), noise(5, 2, 24).transpose(0, 1)),
    "bfloat16": lambda: (linear(torch.bfloat16), noise(2, 5, 24).bfloat16()),
    "convolution": lambda: (
        Adapted(
            nn.Conv2d(8, 16, 3, 2, 1),
            (nn.Conv2d(8, 2, 3, 2, 1, bias=False), nn.Conv2d(2, 16, 1, bias=False)),
        ),
        noise(2, 8, 7, 7),
    ),
    "embedding": lambda: (
        Adapted(nn.Embedding(40, 32), (nn.Embedding(40, 2), nn.Linear(2, 32, False))),
        torch.arange(12).view(3, 4),
    ),
}
PRODUCTS = {"linear", "addmm", "mm", "bmm", "conv2d", "convolution", "embedding"}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layer", LAYERS)
def test_adapters_merge(tmp_path, layer, form):
    torch.manual_seed(0)
    module, x = LAYERS[layer]()
    folded = fold_archive(save(tmp_path / "model.pt2", module.eval(), (x,), form))
    tolerance = 3e-2 if layer == "bfloat16" else 1e-4
    folded.assert_same((x,), rtol=tolerance, atol=tolerance)
    assert sum(name in PRODUCTS for name in folded.operators) == 1


@pytest.mark.parametrize(
    ("base", "dtype"),
    [
        (
            lambda m, ids: torch.addmm(m.w, ids.float(), m.w) + ids.float() @ m.a @ m.b,
            torch.float32,
        ),
        (lambda m, ids: m.rows(ids, m.w).float() + m.rows(ids, m.a) @ m.b, torch.float8_e4m3fn),
    ],
    ids=["its own bias", "8-bit floats"],
)
def test_a_weight_that_cannot_take_an_adapter_stays(tmp_path, base, dtype):
    members = {"w": noise(4, 4).to(dtype), "a": noise(4, 2), "b": noise(2, 4)}
    module = Module(base, rows=nn.functional.embedding, **members)
    folded = fold_and_compare(tmp_path, module, (torch.arange(16).view(4, 4) % 4,))
    assert sorted(folded.after.state_dict) == ["a", "b", "w"]


def test_a_plan_without_weights_merges_as_a_fold_would(tmp_path):
    with torch.device("meta"):
        layer, x = LAYERS["convolution"]()[0], torch.empty(2, 8, 7, 7)
        module = nn.Sequential(layer, nn.BatchNorm2d(16)).eval()
    nodes = plan(save(tmp_path / "model.pt2", module, (x,)))["graph"]["nodes"]
    assert [node["op"] for node in nodes if "assert" not in node["op"]] == ["aten.conv2d.default"]


def test_a_layer_stays_ahead_of_the_update_of_its_input(tmp_path):
    def forward(m, x):
        y = m.linear(x)
        x.add_(1)
        return m.norm(y)

    module = Module(forward, linear=nn.Linear(6, 6), norm=nn.BatchNorm1d(6)).eval()
    folded = fold_archive(save(tmp_path / "model.pt2", module, (noise(4, 6),), "decomposed"))
    got = torch.export.unflatten(folded.after)(noise(4, 6))
    torch.testing.assert_close(got, module(noise(4, 6)))
