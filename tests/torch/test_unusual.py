"""Programs unlike the common architectures: loops, rare dtypes, rare tensors and rare arguments."""

import pytest
import torch
from support.command import plan
from support.exports import FORMS, Module, fold_and_compare, fold_archive, noise, parameter, save
from torch import nn
from torch._higher_order_ops.map import map as map_rows
from torch.nn import functional as F

X = (noise(3, 32),)
both_forms = pytest.mark.parametrize("form", FORMS)


def mapped(m, x):
    return map_rows(lambda row, w: row * w + 1, x, m.w.exp())


def looped(m, x):
    w = m.w.exp()
    return torch.while_loop(
        lambda i, y: i < 3, lambda i, y: (i + 1, y * w), (torch.zeros((), dtype=torch.int64), x)
    )


def nested(m, x):
    with torch.no_grad():
        w = m.w.exp()
        y = torch.cond(x.sum() > 0, lambda: x * w, lambda: x - w.sin())
    return y + w


def counted(m, x):
    count = (x > 0).sum().item()
    torch._check(count >= 0)
    torch._check(count <= 96)
    return torch.ones(count, 1) * m.w.exp()


def recurrent(m, x):
    return m.gru(x * m.w.exp())[0].relu_()


def attending(m, x):
    return m.attention(x, x * m.w.exp(), x)


@both_forms
@pytest.mark.parametrize("function", [mapped, looped, nested, counted, recurrent, attending])
def test_what_leads_up_to_an_unusual_operator_folds(tmp_path, function, form):
    layers = {"gru": nn.GRU(32, 4), "attention": nn.MultiheadAttention(32, 2)}
    module = Module(function, w=noise(32), **layers).eval()
    folded = fold_and_compare(tmp_path, module, X, form, others=[(-X[0],)])
    assert "exp" not in folded.operators, folded.reasons
    assert not folded.plan["run"]["unknown"]


DTYPES = """bool int8 uint8 int16 uint16 int32 float16 bfloat16 float64 complex64 complex128
    float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz"""


def test_weights_of_every_dtype_are_rearranged_bit_for_bit(tmp_path):
    weights = {
        f"in_{name}": (noise(40, 50).abs() * 3).to(getattr(torch, name)) for name in DTYPES.split()
    }
    module = Module(lambda m, x: [w.t()[1::2].contiguous() for w in m.buffers()], **weights)
    folded = fold_archive(save(tmp_path / "model.pt2", module, X))
    assert set(folded.operators) == {"clone"}, folded.reasons
    for got, want in zip(folded.after.module()(*X), module(*X), strict=True):
        assert got.dtype == want.dtype and torch.equal(
            got.view(torch.uint8), want.view(torch.uint8)
        )


@both_forms
def test_empty_scalar_and_deep_weights(tmp_path, form):
    def function(m, x):
        rows = torch.cat([m.none, m.none.exp() @ m.square, x])
        return rows * m.scalar.exp() + m.deep.neg().sum() + m.none.sum()

    weights = {"none": torch.zeros(0, 32), "square": noise(32, 32), "scalar": torch.tensor(0.5)}
    folded = fold_and_compare(
        tmp_path, Module(function, deep=noise(*[1] * 17, 2), **weights), X, form
    )
    assert "exp" not in folded.operators, folded.reasons


@both_forms
def test_packed_int4_weights_stay_packed(tmp_path, form):
    def function(m, x):
        nibbles = torch.stack([m.packed & 15, m.packed >> 4], -1).flatten(1)
        return F.linear(x, (nibbles.float() - 8) * m.scale.exp() / 100)

    packed = (noise(20000, 16) * 99).long().byte()
    folded = fold_and_compare(tmp_path, Module(function, packed=packed, scale=noise(32)), X, form)
    assert folded.output.stat().st_size < 1.1 * folded.source.stat().st_size
    assert "exp" not in folded.operators and "--fold-quantized" in folded.reasons


@both_forms
def test_parametrized_weights_fold(tmp_path, form):
    normed = nn.utils.parametrizations
    module = nn.Sequential(
        normed.weight_norm(nn.Linear(32, 32)), normed.spectral_norm(nn.Linear(32, 32))
    )
    folded = fold_and_compare(tmp_path, module.eval(), X, form)
    assert folded.operators == ["linear" if form == "exported" else "addmm"] * 2, folded.reasons


def test_a_cache_that_shares_storage_with_a_weight_is_no_constant(tmp_path):
    def function(m, x):
        y = x * m.whole[0].exp()
        m.cache.index_copy_(0, torch.tensor([0]), x[:1])
        return y + m.w.exp()

    whole = noise(4, 32)
    module = Module(function, whole=whole, cache=whole[:2], w=parameter(32))
    assert fold_and_compare(tmp_path, module, X).operators.count("exp") == 1


def test_what_an_observer_updates_is_no_constant(tmp_path):
    observed = torch.ao.quantization.FusedMovingAvgObsFakeQuantize()
    observed(*X)
    module = Module(lambda m, x: m.observed(x) / m.observed.scale.sqrt(), observed=observed)
    assert "sqrt" in fold_and_compare(tmp_path, module, X, others=[(X[0] * 50,)]).operators


def test_a_strict_export_with_numbers_for_inputs(tmp_path):
    class Scaled(nn.Linear):
        def forward(self, x, count, name, nothing=None):
            return x[:count] @ self.weight.exp(), count + 1

    inputs = (noise(9, 32), 4, "name")
    shapes = (None, torch.export.Dim.AUTO, None)
    source = save(
        tmp_path / "model.pt2", Scaled(32, 32), inputs, dynamic_shapes=shapes, strict=True
    )
    folded = fold_archive(source)
    assert "exp" not in folded.operators
    # PyTorch 2.9 cannot run the guards that it writes for this program.
    got, want = (each.module(check_guards=False)(*inputs) for each in (folded.after, folded.before))
    torch.testing.assert_close(got, want)


def test_a_tensor_subclass_is_carried_over(tmp_path):
    from torch.testing._internal.two_tensor import TwoTensor

    pair = nn.Parameter(TwoTensor(noise(32), noise(32, seed=1)))
    module = Module(lambda m, x: (x * m.pair.exp()).b + m.w.exp(), pair=pair, w=noise(32))
    folded = fold_and_compare(tmp_path, module, X)
    assert folded.operators.count("exp") == 1
    assert plan(folded.source)["model"]["weight_bytes"] >= 3 * 32 * 4


@both_forms
def test_a_conjugate_is_not_mistaken_for_its_storage(tmp_path, form):
    def function(m, x):
        return x + (m.z.conj() * m.z).real + m.z.conj().imag + m.z.mH.resolve_conj().mT.imag

    fold_and_compare(tmp_path, Module(function, z=torch.complex(*noise(2, 3, 32))), X, form)


def test_the_tensors_inside_a_subclass_take_no_more_memory(tmp_path):
    from torch.testing._internal.two_tensor import TwoTensor

    pair = nn.Parameter(TwoTensor(noise(4096), noise(4096, seed=1)))
    module, x = Module(lambda m, x: x * m.pair.a + m.pair.b, pair=pair), noise(4096, seed=2)
    path = save(tmp_path / "pair.pt2", module, (x,))
    made = plan(path, "--device-budget=1GiB")
    assert made["fits"] is True and made["run"]["activation_peak_bytes"] == 3 * x.nbytes
    fold_archive(path).assert_same((x,))
