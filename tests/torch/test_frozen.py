"""--freeze-shapes: the folded program takes one size, and gives there what the original gives."""

import math

import pytest
import torch
from support.command import run
from support.exports import FORMS, Module, fold_archive, noise, parameter, save
from torch import nn
from torch.export import Dim
from torch.nn import functional as F

both_forms = pytest.mark.parametrize("form", FORMS)
X = (noise(4, 6, 8),)


def frozen(path, *shape):
    return fold_archive(path, "--freeze-shapes", "--shape", "0=" + "x".join(map(str, shape)))


def symbolic_values(program):
    """The names of the values that are symbolic numbers, or have a symbolic size."""
    symbolic = (torch.SymInt, torch.SymBool, torch.SymFloat)
    return [
        node.name
        for graph in program.graph_module.modules()
        for node in graph.graph.nodes
        for value in torch.utils._pytree.tree_leaves(node.meta.get("val"))
        if any(isinstance(n, symbolic) for n in getattr(value, "shape", [value]))
    ]


def attention(m, x):
    batch, length, width = x.shape
    angles = torch.arange(length)[:, None] * m.rates
    heads = (x * angles.cos()).view(batch, length, 2, width // 2).transpose(1, 2)
    scores = heads @ heads.transpose(2, 3) / math.sqrt(2) * length**-0.5
    scores = scores + torch.full((length, length), -1e4).triu(1)
    return (scores.softmax(-1) @ heads).reshape(batch * length, -1)[: (length + 1) // 2]


@both_forms
@pytest.mark.parametrize("shape", [(4, 6, 8), (3, 9, 8)], ids=["example", "other"])
def test_sizes_become_numbers_and_their_tables_fold(tmp_path, form, shape):
    path = save(tmp_path / "model.pt2", Module(attention, rates=noise(8)), X, form, [[0, 1]])
    folded = frozen(path, *shape)
    folded.assert_same((noise(*shape),), rtol=1e-4, atol=1e-4)
    assert not symbolic_values(folded.after) and not folded.after.range_constraints
    gone = {"sym_size", "arange", "cos", "full", "triu", "floordiv", "pow", "_assert_scalar"}
    assert not gone & set(folded.operators)
    with pytest.raises((AssertionError, RuntimeError)):
        folded.after.module()(noise(5, 7, 8))
    if shape == X[0].shape:
        torch.testing.assert_close(folded.after.example_inputs[0], X)
    else:
        assert not folded.after.example_inputs


def test_a_size_that_is_not_given_stays_dynamic(tmp_path):
    module = Module(lambda m, x, y: x.flatten(0, 1).sum(0) + y.view(y.shape[0], 1, -1) * x.shape[0])
    path = save(tmp_path / "model.pt2", module, (*X, noise(5, 8)), dynamic=[[0], [0]])
    folded = frozen(path, 3, 6, 8)
    folded.assert_same(*((noise(3, 6, 8), noise(rows, 8)) for rows in (2, 7)))
    assert len(folded.after.range_constraints) == 1


def test_derived_sizes_follow(tmp_path):
    n = Dim("n", max=50)
    module = Module(lambda m, x, y: F.avg_pool1d(y.t(), 2).t() + x)
    inputs, shapes = (noise(3, 4), noise(7, 4)), (({0: n}, {0: 2 * n + 1}),)
    folded = frozen(save(tmp_path / "model.pt2", module, inputs, dynamic_shapes=shapes), 5, 4)
    folded.assert_same((noise(5, 4), noise(11, 4)))
    assert not symbolic_values(folded.after) and not folded.after.range_constraints


@both_forms
def test_sizes_reach_branches_blocks_and_results(tmp_path, form):
    def forward(m, x):
        rows = x.shape[0]
        with torch.no_grad():
            x = x + torch.arange(rows).view(rows, 1, 1) * m.w
        with torch.autocast("cpu", enabled=False):
            x = x.reshape(rows * 6, 8)
        y = torch.cond(x.sum() > 0, lambda t: t * rows, lambda t: t - t.shape[0], (x,))
        return y, rows * 2

    path = save(tmp_path / "model.pt2", Module(forward, w=parameter(8)), X, form, [[0]])
    folded, x = frozen(path, 3, 6, 8), noise(3, 6, 8)
    folded.assert_same((x + 9,), (x - 9,))
    assert not symbolic_values(folded.after) and "arange" not in folded.operators


def test_what_depends_on_the_data_is_still_checked(tmp_path):
    def forward(m, x):
        count = (x > 0).sum().item()
        torch._check(count >= 1)
        torch._check(count <= x.shape[0])
        return torch.ones(count)

    folded = frozen(save(tmp_path / "model.pt2", Module(forward), (noise(9),), dynamic=[[0]]), 3)
    folded.assert_same((torch.tensor([1.0, -1, 1]),))
    with pytest.raises(RuntimeError, match="assertion failed"):
        folded.after.module()(-torch.ones(3))


def test_a_size_that_the_program_refuses_is_refused(tmp_path):
    class Even(nn.Module):
        def forward(self, batch):
            x = batch["ids"]
            return x + 1 if x.shape[0] % 2 == 0 else x - 1

    shapes = ({"ids": {0: Dim.DYNAMIC}},)
    path = save(tmp_path / "model.pt2", Even(), ({"ids": noise(6)},), dynamic_shapes=shapes)
    with pytest.raises((AssertionError, RuntimeError)):
        torch.export.load(path).module()({"ids": noise(5)})
    output = tmp_path / "odd.pt2"
    done = run("fold", path, "-o", output, "--freeze-shapes", "--shape", "0=5", status=2)
    assert "refuses these sizes" in done.stderr and not output.exists()
    frozen(path, 8).assert_same(({"ids": noise(8)},))
