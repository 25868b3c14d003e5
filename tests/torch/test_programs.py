"""Whole programs: storage, mutation, dynamic sizes, subgraphs and calling conventions."""

import pytest
import torch
from support.command import plan, run
from support.exports import (
    FORMS,
    Module,
    fold_and_compare,
    fold_archive,
    noise,
    operators,
    parameter,
    save,
)
from torch import nn
from torch.nn import functional as F

X = (noise(3, 32),)
both_forms = pytest.mark.parametrize("form", FORMS)


def lora(width=32):
    return Module(
        lambda m, x: F.linear(x, m.w + m.b @ m.a * 0.5),
        w=parameter(width, width),
        a=parameter(4, width),
        b=parameter(width, 4),
    )


@both_forms
def test_lora_merges_and_stays_dynamic(tmp_path, form):
    folded = fold_and_compare(tmp_path, lora(), X, form, dynamic=[[0]], others=[(noise(7, 32),)])
    assert folded.operators == ["linear" if form == "exported" else "mm"]
    assert len(folded.after.state_dict) == 1
    assert list(folded.plan["assumed_dims"].values()) == [3]


def test_the_result_exports_saves_and_folds_again(tmp_path):
    folded = fold_and_compare(tmp_path, nn.Sequential(lora(), nn.Linear(32, 32)), X)
    want = folded.before.module()(*X)
    torch.testing.assert_close(torch.export.unflatten(folded.after)(*X), want)
    torch.export.save(folded.after.run_decompositions(), tmp_path / "again.pt2")
    again = fold_archive(tmp_path / "again.pt2")
    assert again.operators == ["mm", "addmm"]
    torch.testing.assert_close(again.after.module()(*X), want)


def test_a_tied_weight_is_stored_once_and_its_transpose_is_a_view(tmp_path):
    module = nn.Sequential(nn.Embedding(9000, 64), nn.Linear(64, 9000, bias=False))
    module[1].weight = module[0].weight
    folded = fold_and_compare(tmp_path, module, (torch.tensor([1, 8999]),), "decomposed")
    assert folded.operators == ["embedding", "mm"]
    assert folded.output.stat().st_size < 1.05 * module[0].weight.nbytes
    assert len({t.untyped_storage().data_ptr() for t in folded.after.state_dict.values()}) == 1
    assert not any(buffer.requires_grad for buffer in folded.after.buffers())


def test_a_table_that_every_layer_views_is_stored_once(tmp_path):
    def function(m, x):
        table = m.w.cos()
        for _ in range(9):
            x = x[:1, :1] * table.unsqueeze(0)[0]
        return x

    folded = fold_and_compare(tmp_path, Module(function, w=noise(512, 512)), X)
    assert "unsqueeze" not in folded.operators and len(folded.after.state_dict) == 1


def test_weights_that_view_one_storage_are_read_by_their_strides(tmp_path):
    base = noise(70, 64)
    views = {
        "whole": base,
        "corner": base[38:, 32:].t(),
        "stepped": base[1:65:2, 1::2],
        "repeated": base[5, :32].expand(32, 32),
        "overlapping": base.as_strided((32, 32), (3, 2), 7),
    }
    module = Module(lambda m, x: [x @ (view * 2)[:32, :32] for view in m.buffers()], **views)
    assert "mul" not in fold_and_compare(tmp_path, module, X).operators


def test_a_folded_value_keeps_the_strides_that_a_later_view_needs(tmp_path):
    def function(m, x):
        return ((m.w * 2).t() + x[0, 0]).t().view(-1)

    folded = fold_and_compare(tmp_path, Module(function, w=parameter(40, 50)), X)
    assert [t.stride() for t in folded.after.state_dict.values()] == [(1, 50)]


def test_as_strided_sees_the_storage_that_it_saw(tmp_path):
    def function(m, x):
        return (m.w * 2)[2:, 1:].as_strided((2, 3), (9, 2), 1) + x[0, 0]

    module = Module(function, w=parameter(40, 50))
    folded = fold_and_compare(tmp_path, module, X)
    assert "mul" not in folded.operators


def written_through_a_view(m, x):
    total = torch.zeros(4, 32)
    total[1:].add_(x)
    return total * (m.w + 1)


def counting(m, x):
    doubled = m.w * 2
    m.w.add_(1)
    return x * doubled * m.w.exp()


def written_through_reshape(m, x):
    scale = m.w * 2
    scale.reshape(4, 8).contiguous().to(torch.float32).mul_(x[0, 0])
    return scale + 1


def written_as_out(m, x):
    result = torch.ones(3, 32)
    torch.add(result, x, out=result)
    return result + m.w


def overwritten(m, x):
    m.w.copy_(x[0])
    x.mul_(torch.arange(32))
    return x + 1


@both_forms
@pytest.mark.parametrize(
    "function",
    [written_through_a_view, counting, written_through_reshape, written_as_out, overwritten],
)
def test_what_is_written_in_place_is_no_constant(tmp_path, function, form):
    folded = fold_and_compare(tmp_path, Module(function, w=noise(32)), X, form)
    if function in (counting, overwritten):
        torch.testing.assert_close(folded.after.state_dict["w"], folded.before.state_dict["w"])


@torch.library.custom_op("foldplan_tests::accumulate", mutates_args=["total"])
def accumulate(total: torch.Tensor, x: torch.Tensor) -> None:
    total.add_(x)


@torch.library.custom_op("foldplan_tests::twice", mutates_args=[])
def twice(x: torch.Tensor) -> torch.Tensor:
    return torch.cat([x, x])


twice.register_fake(lambda x: x.new_empty(2 * x.shape[0], *x.shape[1:]))


@both_forms
def test_custom_operators_stay_and_may_write(tmp_path, form):
    def function(m, x):
        total = torch.zeros(3, 32)
        accumulate(total, x)
        return total + twice(m.w)

    folded = fold_and_compare(tmp_path, Module(function, w=noise(16)), X, form)
    assert "twice" in folded.operators and "unknown" in folded.reasons


def test_a_caller_may_write_to_a_constant_result(tmp_path):
    def function(m, x):
        made = m.w * 2
        return made, made[1:], x + 1, None, 3

    folded = fold_and_compare(tmp_path, Module(function, w=noise(4)), X)
    after = folded.after.module()
    for result in after(*X)[:2]:
        result.zero_()
    torch.testing.assert_close(after(*X), folded.before.module()(*X))


@pytest.mark.parametrize("in_block", [False, True])
def test_a_caller_may_write_to_a_dynamic_part_of_a_constant(tmp_path, in_block):
    def function(m, x):
        return m.w.cos()[: x.shape[0]].t()

    module = Module(torch.no_grad()(function) if in_block else function, w=noise(9, 4))
    folded = fold_archive(save(tmp_path / "model.pt2", module, X, dynamic=[[0]]))
    assert "cos" not in folded.operators
    after = folded.after.module(check_guards=False)  # PyTorch 2.9 cannot run these guards
    after(*X).zero_()
    torch.testing.assert_close(after(noise(5, 32)), module(noise(5, 32)))


def test_the_places_of_ties_fold_only_if_the_sort_is_stable(tmp_path):
    def function(m, x):
        places = m.ties.argsort(), m.ties.topk(9)[1], m.last_ties.topk(2)[1]
        return *places, m.ties.sort(stable=True)[1], m.ties.sort()[0], m.last_ties.topk(1)[1]

    ties = (noise(99) > 0).float()
    module = Module(function, ties=ties, last_ties=torch.cat([ties, torch.tensor([2.0])]))
    left = [name for name in fold_and_compare(tmp_path, module, X).operators if name != "clone"]
    assert left == ["argsort", "topk", "topk"]


@both_forms
def test_random_operators_stay(tmp_path, form):
    module = Module(lambda m, x: (F.dropout(m.w, 0.5, True), torch.rand(64) + x.sum()), w=noise(64))
    after = fold_archive(save(tmp_path / "model.pt2", module, X, form)).after.module()
    for first, second in zip(after(*X), after(*X), strict=True):
        assert not torch.equal(first, second)


def normalized(conv, norm):
    for index, tensor in enumerate([norm.running_mean, norm.running_var, *norm.parameters()]):
        tensor.data = noise(len(tensor), seed=index).abs() + 0.5
    return nn.Sequential(conv, norm, nn.ReLU(inplace=True)).eval()


def norms_in(folded):
    return sum("batch_norm" in name for name in folded.operators)


@both_forms
def test_batch_norm_goes_into_convolution(tmp_path, form):
    module = nn.Sequential(
        normalized(nn.Conv2d(4, 8, 3, bias=False), nn.BatchNorm2d(8)),
        normalized(nn.Conv2d(8, 8, 1, groups=4), nn.BatchNorm2d(8, eps=0.1, affine=False)),
        normalized(nn.ConvTranspose2d(8, 8, 2, 2), nn.BatchNorm2d(8)),
        normalized(nn.ConvTranspose2d(8, 8, 2, groups=2), nn.BatchNorm2d(8)),
    ).to(memory_format=torch.channels_last)
    folded = fold_and_compare(tmp_path, module, (noise(2, 4, 6, 6),), form)
    assert norms_in(folded) == 0
    assert norms_in(fold_archive(folded.source, "--exact")) == 4


def test_batch_norm_in_half_precision_is_merged_in_float(tmp_path):
    module = normalized(nn.Conv1d(4, 8, 3), nn.BatchNorm1d(8))
    x = noise(2, 4, 6).bfloat16()
    source = save(tmp_path / "model.pt2", module.bfloat16(), (x,))
    want = nn.utils.fuse_conv_bn_eval(module[0].float(), module[1].float())
    got = {t.dim(): t for t in fold_archive(source).after.state_dict.values()}
    torch.testing.assert_close([got[3], got[1]], [want.weight.bfloat16(), want.bias.bfloat16()])


def test_batch_norm_stays_in_training_or_beside_another_reader(tmp_path):
    def function(m, x):
        y = m.pair[0](x)
        return m.pair[1](y) + y + m.training_pair(x)

    pairs = [normalized(nn.Conv1d(4, 8, 3), nn.BatchNorm1d(8)) for _ in range(2)]
    module = Module(function, pair=pairs[0], training_pair=pairs[1].train())
    folded = fold_and_compare(tmp_path, module, (noise(2, 4, 6),))
    assert norms_in(folded) == 2
    name = "training_pair.1.running_mean"
    torch.testing.assert_close(folded.after.state_dict[name], folded.before.state_dict[name])


def test_constants_fold_inside_no_grad(tmp_path):
    def function(m, x):
        with torch.no_grad():
            table = (m.w * 3).cos()
            with torch.autocast("cpu", enabled=False):
                angles = x.float() * table.float().sin()
        y = angles + table.exp()
        with torch.no_grad():
            whole = m.w.tanh()
        return y * whole.abs()

    module = Module(function, w=parameter(32))
    folded = fold_and_compare(tmp_path, module, X, dynamic=[[0]], others=[(noise(5, 32),)])
    assert not {"cos", "sin", "tanh", "abs"} & set(folded.operators)
    assert folded.operators.count("wrap_with_set_grad_enabled") == 1


def test_nothing_folds_under_autocast(tmp_path):
    def function(m, x):
        with torch.autocast("cpu", torch.bfloat16):
            y = x @ (m.w @ m.w)
        return y * m.w[0].exp()

    folded = fold_and_compare(tmp_path, Module(function, w=noise(32, 32)), X)
    assert folded.operators.count("matmul") == 2 and "exp" not in folded.operators
    assert "autocast" in folded.reasons


@both_forms
def test_branches_take_folded_operands(tmp_path, form):
    def function(m, x):
        return torch.cond(x.sum() > 0, lambda x, w: x * w.cos(), lambda x, w: x - w, (x, m.w.exp()))

    module = Module(function, w=noise(32))
    folded = fold_and_compare(tmp_path, module, X, form, others=[(-X[0],)])
    assert "cond" in folded.operators and "exp" not in folded.operators


@both_forms
def test_data_dependent_sizes_are_bounded(tmp_path, form):
    module = Module(lambda m, x: x[x > 0][:, None] * m.w.exp(), w=noise(1000))
    folded = fold_and_compare(tmp_path, module, X, form, dynamic=[[0]], others=[(X[0] - 1,)])
    assert "exp" not in folded.operators
    assert folded.plan["run"]["activation_peak_bytes"] >= 3 * 32 * 1000 * 4


def test_sizes_at_another_shape_are_pytorchs(tmp_path):
    def function(m, x):
        pooled = F.max_pool2d(F.interpolate(x, scale_factor=1.5), 3, 2)
        return torch.cat([pooled, pooled], -1).flatten(2)[..., 1:]

    module = Module(function)
    source = save(tmp_path / "model.pt2", module, (noise(2, 3, 16, 20),), dynamic=[[0, 2, 3]])
    graph = plan(source, "--shape", "0=5x3x33x41", "--no-fold")["graph"]
    last = graph["values"][graph["nodes"][-1]["outputs"][0]]
    assert last["shape"] == list(module(noise(5, 3, 33, 41)).shape)


def test_a_derived_dimension_is_planned_at_its_example(tmp_path):
    shapes = (({0: 2 * torch.export.Dim("half", max=50) + 1},),)
    source = save(tmp_path / "model.pt2", lora(), (noise(9, 32),), dynamic_shapes=shapes)
    assert list(plan(source)["assumed_dims"].values()) == [4]


class Structured(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = lora()
        self.plain = noise(32)
        self.register_buffer("fleeting", noise(32, 32), persistent=False)

    def forward(self, pair, negate, *, scale):
        y = self.inner(pair[0]) @ self.fleeting.t() + pair[1] * self.plain.exp() * scale
        return {"y": -y if negate else y, "same": pair[1]}


def test_keywords_literals_and_extra_files_survive(tmp_path):
    args, kwargs = ([X[0], noise(32)], True), {"scale": noise(1)}
    program = torch.export.export(
        Structured(), args, kwargs, preserve_module_call_signature=("inner",)
    )
    torch.export.save(program, tmp_path / "model.pt2", extra_files={"note": "kept"})
    folded = fold_archive(tmp_path / "model.pt2")
    assert not {"exp", "t"} & set(folded.operators)
    extras = {"note": ""}
    loaded = torch.export.load(folded.output, extra_files=extras)
    assert extras == {"note": "kept"}
    torch.testing.assert_close(loaded.example_inputs, (args, kwargs))
    want = program.module()(*args, **kwargs)
    for module in (loaded.module(), torch.export.unflatten(loaded)):
        torch.testing.assert_close(module(*args, **kwargs), want)
    assert "mm" in operators(loaded.run_decompositions())


def test_a_meta_export_is_planned_like_the_real_one_but_not_folded(tmp_path):
    real = plan(save(tmp_path / "real.pt2", lora(), X))
    source = save(tmp_path / "meta.pt2", lora().to("meta"), (X[0].to("meta"),))
    meta = plan(source)
    assert meta["model"]["weight_bytes"] == real["model"]["weight_bytes"]
    assert meta["fold"]["nodes_after"] == real["fold"]["nodes_after"] == 1
    assert meta["run"]["peak_bytes"] == real["run"]["peak_bytes"]
    assert "meta device" in run("fold", source, "-o", tmp_path / "out.pt2", status=1).stderr


@pytest.mark.filterwarnings("ignore")
def test_other_files_of_pytorch_are_recognised(tmp_path):
    torch.save(nn.Linear(2, 2).state_dict(), tmp_path / "checkpoint.pt")
    torch.jit.save(torch.jit.trace(nn.Linear(2, 2), noise(2)), tmp_path / "TorchScript.pt")
    for kind in ("checkpoint", "TorchScript"):
        message = run("plan", tmp_path / f"{kind}.pt", status=1).stderr.split(".pt:")[1]
        assert kind in message and "torch.export.save" in message
