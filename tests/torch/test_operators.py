"""Each expression is constant. It must fold, and give what PyTorch gives."""

import pytest
import torch
from support.exports import FORMS, Module, fold_archive, noise, save

NAN, INF = float("nan"), float("inf")
TENSORS = {
    "x": noise(4, 6),
    "y": noise(4, 6, seed=1),
    "v": noise(6),
    "pos": noise(4, 6, seed=2).abs() + 0.1,
    "unit": noise(4, 6, seed=3).tanh(),
    "cube": noise(3, 4, 6),
    "image": noise(2, 4, 6, 8),
    "kernel": noise(4, 2, 3, 3),
    "large": noise(40, 50),
    "odd": torch.tensor([NAN, INF, -INF, 0.0, -0.0, 0.5, 1.5, -2.5]),
    "one": torch.tensor(0.3337),
    "d": noise(4, 6, seed=4).double(),
    "bf": noise(64, 6).bfloat16(),
    "bg": noise(64, 6, seed=1).bfloat16(),
    "h": noise(64, 6, seed=2).half(),
    "i": (noise(4, 6, seed=5) * 20).long(),
    "j": torch.tensor([3, -2, 5, -7, 1, 4], dtype=torch.int32),
    "i8": torch.tensor([127, -128, 5, 0, -1, 100], dtype=torch.int8),
    "u8": torch.tensor([255, 128, 5, 0, 1, 100], dtype=torch.uint8),
    "mask": noise(4, 6, seed=6) > 0,
    "rows": torch.tensor([2, 0, -1]),
    "places": torch.tensor([[0, 2, 1], [3, 1, 0]]),
    "z": torch.complex(noise(4, 6, seed=7), noise(4, 6, seed=8)),
    "f8": noise(4, 6).to(torch.float8_e4m3fn),
}

# To the last bit: they move elements, count, or round once.
EXACT = {
    "promotion": """
        x + i; i + 1; i + 0.5; i / j; i8 + u8; i8 * 3; u8 - 7; u8 + j; mask + mask; mask * 2.5
        mask + 1; x * d; i * one; i8 + torch.tensor(300); bf + h; 2 - i; j.pow(2)
        2 ** u8.clamp(0, 7); i == 3.0; j < 3.5; u8 > i8; bf == 0.1; bf > one; h <= 0.3337; x != y
        x >= 0; mask == 1; torch.where(mask, i, 0.5); torch.where(mask, 1, 0)
        x.masked_fill(mask, -INF); i.clamp(-2.5, 7); torch.maximum(i, x); torch.cat([i, x])
        i8.sum(); mask.sum(0)
    """,
    "rounding": """
        bf + bg; bf * bg; bf / bg; bf - bg; bf * 0.3337; bf / 0.3337; bf + 0.3337; 0.3337 - bf
        bf * one; bf + one; h * 0.3337; h + 0.3337; h / 3; bf * bg + bf; bf.clamp(-0.3337, 0.3337)
        x.bfloat16(); d.half(); (i * 1000001).bfloat16(); (x * 9).long(); x.bool(); i.byte()
        f8.bfloat16(); x.view(torch.int32); odd.round(); odd.floor(); odd.ceil(); odd.trunc()
    """,
    "integers": """
        i // j; i % j; i.fmod(j); torch.div(i, j, rounding_mode="trunc"); x // pos; x % -pos
        torch.div(x, y, rounding_mode="floor"); i & j; i | 5; i ^ j; ~i; ~u8; ~mask; mask & (x > 0)
        i << 2; i >> 1; -i8; i8.abs(); i.sign(); torch.logical_xor(i, x); torch.logical_not(i)
        torch.add(i, j, alpha=3); i.cumsum(1); i @ i.T; i.prod(0); torch.arange(3, 20, 4)
    """,
    "special values": """
        odd.isnan(); odd.isinf(); odd.isfinite(); odd.nan_to_num(); odd.sign(); odd.relu()
        odd.clamp(-1, 1); torch.minimum(odd, odd.flip(0)); torch.fmax(odd, odd.flip(0)); odd.max()
        odd.argmax(); odd.sort()[0]; odd == odd; odd != odd; odd.reciprocal(); odd.bool()
    """,
    "views": """
        large.t() + 0; large.T.reshape(-1); cube.permute(2, 0, -2); cube.transpose(0, -1); cube.mT
        cube.movedim(0, 2); cube[1:, ::2, -4:-1]; cube[-1]; cube[:, 9:]; cube.narrow(2, -3, 2)
        (x + 1).t(); (x + 1)[1:, 2:5]; (v + 1).expand(3, 6); x.split([1, 3])[1]; x.chunk(4, 1)[2]
        cube.unbind(1)[3]; (x + 1).unfold(1, 3, 2); cube.diagonal(1, 2, 1); cube.diagonal(-1)
        x.as_strided((2, 3), (5, 2), 1) + 0; cube.flatten(1); x.unflatten(1, (2, 3)); one.squeeze()
        x[None, :, None]; image.contiguous(memory_format=torch.channels_last); large[3:, 7:].t() * 2
    """,
    "copies": """
        torch.cat([x, y, torch.tensor([])], -1); torch.stack([x, y], 2); x.repeat(2, 1, 3)
        x.repeat_interleave(2, 0); cube.flip(0, 2); cube.roll((1, -8), (0, 2)); x.roll(5)
        x.tril(-1); cube.triu(2); F.pad(x, (1, -2, 0, 3), value=2.5)
        F.pad(image, (2, 1, 1, 0), "reflect"); F.pad(cube, (2, 3), "replicate")
        x.slice_scatter(y[:, :2], 1, 1, 3); x.select_scatter(v, 0, -1)
        x.slice_scatter(y[:, :3], 1, 1, None, 2); torch.zeros(2, 3); torch.full((2,), 7)
        torch.eye(3, 4); torch.ones_like(i); x.new_full((2,), -INF); torch.arange(0.1, 2, 0.3)
        torch.tensor([1.5, 2]); torch.hstack([x, y]); torch.vstack([v, x]); v.diag(-2)
        x.diag_embed(1); F.pixel_shuffle(image, 2); F.pixel_unshuffle(image, 2); x.kron(cube)
        torch.stack(torch.meshgrid(v, x[:, 0], v[:2], indexing="xy")); x.hsplit(3)[1]; cube.mH
    """,
    "indexing": """
        x[rows]; cube[:, rows]; cube[rows, :, rows]; cube[:, places, rows]; image[:, rows, :, rows]
        F.embedding(places, x); x.index_select(1, places[0]); x.gather(0, places)
        x.gather(1, places); x.scatter(1, places, y); x.scatter(0, places, 2.5)
        i.scatter_add(1, places, i); i.scatter_reduce(1, places, i.flip(0), "amax")
        x.index_put((rows,), v); x.sort(0, True)[1]
        i.index_put((places, rows), i[:2, :3], accumulate=True); x.topk(2)[0]
        x.topk(3, 0, False)[1]; x.max(1)[1]; x.min(0, keepdim=True)[0]; cube.argmin(); mask.any(1)
        mask.all(); cube.amax((0, 2)); F.one_hot(places, 5)
        F.max_pool2d(image, 3, 2, 1, ceil_mode=True); F.max_pool2d(image, 2, return_indices=True)[1]
        F.interpolate(image, scale_factor=2); F.interpolate(image, (15, 22))
        F.interpolate(image, scale_factor=1.7); F.interpolate(image, (4, 14), mode="nearest-exact")
        i.index_add(0, places[0], i[:3], alpha=2); x.index_copy(1, places[1], y[:, :3])
        x.index_fill(0, places[0], 7); x.masked_scatter(mask, y); x.take_along_dim(places[:1], 1)
        x.index_put((mask,), one); cube.index_put((mask[:3, :4],), one); i.count_nonzero(1)
    """,
}

CLOSE = {
    "functions": """
        x.exp(); x.expm1(); pos.log(); pos.log1p(); pos.log2(); pos.log10(); pos.sqrt(); pos.rsqrt()
        x.sin(); x.cos(); x.tan(); unit.asin(); unit.acos(); x.atan(); x.sinh(); x.cosh(); x.tanh()
        x.asinh(); (pos + 1).acosh(); unit.atanh(); x.erf(); x.sigmoid(); i.sin(); x.atan2(y)
        x.exp2(); pos ** 0.5; pos ** -0.5; x ** 3; 10000 ** x; pos ** y; x.square(); x.frac()
        bf.exp(); d.cos(); torch.add(x, y, alpha=0.3); x.addcmul(y, v, value=2); x.addcdiv(y, pos)
        x.lerp(y, unit); torch.linspace(-1, 2, 7); torch.arange(0, 9, 0.7, dtype=torch.bfloat16)
    """,
    "activations": """
        F.gelu(x); F.gelu(x, approximate="tanh"); F.silu(x); F.mish(x); F.elu(x, 0.7)
        F.relu6(x * 5); F.leaky_relu(x, 0.2); F.hardtanh(x); F.hardsigmoid(x * 3)
        F.hardswish(x * 3); F.softplus(x, 2, 1); x.softmax(0); x.log_softmax(-1)
        bf.softmax(1, dtype=torch.float32); F.dropout(x, 0.5, False) + 0
        F.layer_norm(cube, (6,), v, v + 1); F.rms_norm(x, (6,), v)
        F.group_norm(image, 2, v[:4], v[2:]); F.batch_norm(image, v[:4], pos[:, 0], v[1:5], v[2:])
        torch._weight_norm(x, pos[:, :1]); F.selu(x); F.logsigmoid(x); x.deg2rad(); x.rad2deg()
    """,
    "sums": """
        x.sum(); cube.sum((0, -1), True); bf.sum(0); x.sum(0, dtype=torch.float64); x.mean(1)
        one.sum(0); x.var(); x.var(0, correction=0); x.std(1); x.norm(); x.norm(1, 0)
        x.norm(INF, 1); x.logsumexp(1); x.cumsum(1); x.cumprod(0); x @ y.T; cube @ v; v @ v
        cube @ cube.mT; bf.T @ bg; F.linear(cube, x, v[:4])
        torch.addmm(v, x.T, y, beta=0.5, alpha=2); torch.addmm(odd[:6], x.T, y, beta=0)
        torch.outer(v, v); torch.baddbmm(one, cube, cube.mT); torch.einsum("bij,kj->bki", cube, x)
        torch.tensordot(cube, x.T, ([2, -2], [0, 1])); v.vdot(v); torch.linalg.norm(x, dim=1)
    """,
    "windows": """
        F.conv2d(image, kernel, v[:4], 2, 1, 1, 2)
        F.conv2d(image[0, :2], kernel, padding="same", dilation=2)
        F.conv1d(cube, kernel[..., 0], groups=2)
        F.conv_transpose2d(image, kernel, v[:4], 2, 1, 1, 2); F.avg_pool2d(image, 3, 2, 1)
        F.avg_pool2d(image, 3, 2, 1, True, False); F.adaptive_avg_pool2d(image, (3, 2))
        F.interpolate(image, (9, 5), mode="bilinear"); F.interpolate(image, (7, 11), mode="bicubic")
        F.interpolate(image, (9, 5), mode="bilinear", align_corners=True)
        F.interpolate(image, scale_factor=1.35, mode="bicubic")
        F.adaptive_avg_pool2d(image, (4, 11))
        F.interpolate(image, (4, 11), mode="bicubic", antialias=True)
        F.interpolate(image, (9, 3), mode="bilinear", antialias=True)
        F.grid_sample(image, cube.reshape(2, 3, 6, 2), "bilinear", "reflection", False)
    """,
    "complex": """
        torch.polar(pos, x); torch.view_as_real(z) + 0
        torch.view_as_complex(cube.reshape(3, 12, 2) + 0); z * z.flip(0); z + z[0]; z * 0.5; z - x
        z.real + z.imag; torch.complex(x, y); torch.cat([z, z])[::3]
    """,
}


def expressions(text):
    return [part.strip() for line in text.splitlines() for part in line.split(";") if part.strip()]


def evaluator(texts):
    def function(module, _):
        names = {**globals(), "F": torch.nn.functional, **dict(module.named_buffers())}
        return [eval(text, names) for text in texts]

    return Module(function, **TENSORS)


def differences(folded, texts, **tolerance):
    got, want = (program.module()(torch.zeros(1)) for program in (folded.after, folded.before))
    for text, ours, theirs in zip(texts, got, want, strict=True):
        try:
            torch.testing.assert_close(ours, theirs, equal_nan=True, **tolerance)
        except AssertionError as error:
            yield f"{text}: {error}"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("group", [*EXACT, *CLOSE])
def test_constants_fold_to_what_pytorch_computes(tmp_path, group, form):
    texts = expressions((EXACT | CLOSE)[group])
    folded = fold_archive(save(tmp_path / "model.pt2", evaluator(texts), (torch.zeros(1),), form))
    tolerance = {"rtol": 0, "atol": 0} if group in EXACT else {}
    assert not "\n".join(differences(folded, texts, **tolerance))
    # What stays gives each call its own copy of a result.
    assert set(folded.operators) <= {"clone"}, folded.reasons


def test_what_pytorch_computes_inexactly_stays(tmp_path):
    texts = ["(large * 99).fmod(1.2e-38)", "large * 99 % 1.2e-38"]
    texts.append("F.grid_sample(image.bfloat16(), bf.reshape(2, 16, 6, 2), align_corners=True)")
    folded = fold_archive(save(tmp_path / "model.pt2", evaluator(texts), (torch.zeros(1),)))
    assert not list(differences(folded, texts, rtol=0, atol=0))


@pytest.mark.parametrize("form", FORMS)
def test_quantization_is_kept_unless_asked(tmp_path, form):
    import torch.ao.quantization.fx._decomposed  # noqa: F401 (registers the operators)

    texts = [
        "Q.dequantize_per_tensor(Q.quantize_per_tensor(x, 0.03, 2, -128, 127, torch.int8),"
        " 0.03, 2, -128, 127, torch.int8)",
        "Q.dequantize_per_channel(Q.quantize_per_channel(x, pos[0] / 50, j.long(), 1, -128, 127,"
        " torch.int8), pos[0] / 50, j.long(), 1, -128, 127, torch.int8)",
        "x.to(torch.float8_e4m3fn).float()",
    ]
    if form == "exported":
        texts.append("torch.fake_quantize_per_tensor_affine(x, 0.03, 2, -128, 127)")
        texts.append("torch.fake_quantize_per_channel_affine(x, pos[0] / 50, j, 1, -128, 127)")
    texts = [text.replace("Q.", "torch.ops.quantized_decomposed.") for text in texts]
    source = save(tmp_path / "model.pt2", evaluator(texts), (torch.zeros(1),), form)

    kept = fold_archive(source)
    count = sum("quantize" in name for name in kept.operators)
    assert count == (6 if form == "exported" else 4) and "--fold-quantized" in kept.reasons
    assert not list(differences(kept, texts, rtol=0, atol=0))
    folded = fold_archive(source, "--fold-quantized")
    assert set(folded.operators) == {"clone"}, folded.reasons
    assert not list(differences(folded, texts))
