"""--weights with ONNX graphs. tests/torch/test_weights.py has .pt2 archives."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from support.checkpoints import save_tensors
from support.command import SANITIZED, peak_of, plan
from support.graphs import F32, I64, MIB, graph, model, node, noise, value
from support.judge import results
from support.weightless import TWO_LAYERS, attempt, inputs_for, showing, two_layers, weights_after

X = noise(2, 4)


def saved(folder, tensors, prefix="", name="w", **options):
    tensors = {prefix + key: tensor for key, tensor in tensors.items()}
    return "--weights", save_tensors(folder / f"{name}.safetensors", tensors, **options)


def with_initializers(folder):
    proto = two_layers()
    for name, tensor in TWO_LAYERS.items():
        proto.graph.initializer.append(onnx.numpy_helper.from_array(tensor * 0, name))
    return proto


def with_other_values(folder):
    proto = with_initializers(folder)
    del proto.graph.input[1:]
    return proto


def with_empty_initializers(folder):
    proto = with_other_values(folder)
    for tensor in proto.graph.initializer:
        tensor.ClearField("raw_data")
    return proto


def without_its_data_file(folder):
    proto = with_other_values(folder)
    onnx.save(proto, folder / "m.onnx", save_as_external_data=True, size_threshold=0, location="d")
    (folder / "d").unlink()
    return onnx.load(folder / "m.onnx", load_external_data=False)


def without_initializers(folder):
    proto = two_layers()
    del proto.graph.input[1:]
    return proto


@pytest.mark.parametrize(
    "make",
    [
        lambda folder: two_layers(),
        with_initializers,
        with_other_values,
        with_empty_initializers,
        without_its_data_file,
        without_initializers,
    ],
)
def test_each_kind_of_graph_is_bound_and_cast(tmp_path, make):
    halves = {name: x.astype(ml_dtypes.bfloat16) for name, x in TWO_LAYERS.items()}
    assert attempt(tmp_path, make(tmp_path), *saved(tmp_path, halves)) == ""
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    assert [each.name for each in onnx.load(tmp_path / "out.onnx").graph.input] == ["x"]
    w0, b0, w1, b1 = TWO_LAYERS.values()
    got = results(tmp_path / "out.onnx", {"x": X})[0]
    np.testing.assert_allclose(got, (X @ w0.T + b0) @ w1.T + b1, atol=1e-4)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("net.", ""), ("", "bert."), ("m.model.", "model."), ("net.", "model."), ("a.", "a.encoder.")],
)
def test_prefixes_may_differ(tmp_path, ours, theirs):
    bound = weights_after(tmp_path, two_layers(ours), *saved(tmp_path, TWO_LAYERS, theirs))
    np.testing.assert_equal(bound, {ours + name: x for name, x in TWO_LAYERS.items()})


@pytest.mark.parametrize(
    "pairs",
    [
        {"m.bert.a.bias": "a.bias", "m.bert.b.bias": "b.bias", "m.head.bias": "head.bias"},
        {"fc.bias": "fc.bias", None: "ema.fc.bias"},
        {"fc.bias": "encoder.fc.bias", "conv.bias": "encoder.conv.bias", None: "decoder.fc.bias"},
        {"a.LayerNorm.weight": "a.LayerNorm.gamma", "a.LayerNorm.bias": "a.LayerNorm.beta"},
        {
            "layers.0.attention.q_proj.bias": "vit.encoder.layer.0.attention.attention.query.bias",
            "layers.0.attention.o_proj.bias": "vit.encoder.layer.0.attention.output.dense.bias",
            "layers.0.mlp.fc2.bias": "vit.encoder.layer.0.output.dense.bias",
        },
    ],
)
def test_names_find_their_tensors(tmp_path, pairs):
    tensors = {name: noise(3, seed=i) for i, name in enumerate(pairs.values())}
    wanted = {ours: tensors[theirs] for ours, theirs in pairs.items() if ours}
    bound = weights_after(tmp_path, showing(wanted), *saved(tmp_path, tensors))
    np.testing.assert_equal(bound, wanted)


@pytest.mark.parametrize(
    ("ours", "theirs", "words"),
    [
        ("a.weight", "b.weight", ["lacks 'a.weight'", "one more --weights"]),
        ("a.weight b.weight c.bias", "a.weight other.weight", ["'b.weight' and 'c.bias'"]),
        ("layers.0.fc.bias", "layers.1.fc.bias", ["lacks 'layers.0.fc.bias'"]),
        ("fc.bias norm.bias", "fc.bias layers.2.norm.bias", ["lacks 'norm.bias'"]),
        ("b.0.f.bias b.1.f.bias", "b.0.f.bias a.0.f.bias a.1.f.bias", ["lacks 'b.1.f.bias'"]),
        ("fc.bias", "a.fc.bias b.fc.bias", ["ambiguous", "'a.fc.bias'", "'b.fc.bias'"]),
        ("a.fc.bias b.fc.bias", "fc.bias", ["ambiguous", "'a.fc.bias'", "'b.fc.bias'"]),
    ],
)
def test_equal_shapes_are_no_match(tmp_path, ours, theirs, words):
    ours, theirs = (dict.fromkeys(names.split(), noise(3)) for names in (ours, theirs))
    message = attempt(tmp_path, showing(ours), *saved(tmp_path, theirs), status=1)
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize(
    ("tensors", "cause"),
    [
        ({"a.weight": noise(3, 2)}, "float32[3, 2], but the model takes float32[2, 3]"),
        ({"a.weight": noise(6)}, "float32[6]"),
        ({"a.weight": noise(2, 3).astype(np.int8)}, "dequantize"),
        (
            {"a.weight": noise(2, 3).astype(ml_dtypes.float8_e4m3fn), "a.weight_scale": noise(1)},
            "dequantize",
        ),
    ],
)
def test_the_wrong_type_is_refused(tmp_path, tensors, cause):
    proto = showing({"a.weight": noise(2, 3)})
    message = attempt(tmp_path, proto, *saved(tmp_path, tensors), status=1)
    assert "'a.weight'" in message and cause in message


def test_checkpoints_add_up_but_may_not_overlap(tmp_path):
    *most, last = TWO_LAYERS.items()
    first, second = saved(tmp_path, dict(most), "model."), saved(tmp_path, dict([last]), name="2")
    message = attempt(
        tmp_path, two_layers(), *second, *saved(tmp_path, TWO_LAYERS, name="3"), status=1
    )
    assert "ambiguous" in message and last[0] in message
    np.testing.assert_equal(weights_after(tmp_path, two_layers(), *first, *second), TWO_LAYERS)


def test_a_tensor_that_goes_unused_is_named(tmp_path):
    options = saved(tmp_path, TWO_LAYERS | {"layers.2.fc.bias": noise(6)})
    assert "no weight for 'layers.2.fc.bias'" in attempt(tmp_path, two_layers(), *options)


TABLE = noise(5, 3)


def language_model(looks_up, module=None):
    nodes = [
        node("Gather", f"{looks_up} ids", "h"),
        node("Gemm", "h lm_head.weight", "y", transB=1),
    ]
    if module:
        scopes = f"['', '{module}', 'embedding']"
        nodes[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    weights = inputs_for(dict.fromkeys([looks_up, "lm_head.weight"], TABLE))
    return model(graph(nodes, [value("ids", I64, 5), *weights], [value("y", F32, 5, 5)]))


@pytest.mark.parametrize("sign", ["reader", "metadata", "config", None])
def test_a_tie_needs_a_sign(tmp_path, sign):
    table = "model.embed_tokens.weight"
    proto = language_model(table)
    if sign == "reader":
        proto = language_model("lm_head.weight", "model.embed_tokens")
    metadata = {"lm_head.weight": table} if sign == "metadata" else None
    saved(tmp_path / "saved", {table: TABLE}, metadata=metadata)
    ties = str(sign == "config").lower()
    (tmp_path / "saved" / "config.json").write_text(f'{{"tie_word_embeddings": {ties}}}')
    message = attempt(tmp_path, proto, "--weights", tmp_path / "saved", status=int(not sign))
    if not sign:
        assert "lacks 'lm_head.weight'" in message
        return
    assert len(onnx.load(tmp_path / "out.onnx").graph.initializer) == 1
    got = results(tmp_path / "out.onnx", {"ids": np.arange(5)})[0]
    np.testing.assert_array_equal(got, TABLE @ TABLE.T)


def test_bound_weights_are_planned_as_weights_and_stream(tmp_path):
    weight = np.tile(noise(64, 4096), (48, 1))
    nodes = [node("Transpose", "fc.weight", "t"), node("MatMul", "x t", "h")]
    nodes.append(node("Add", "h fc.bias", "y"))
    tensors = {"fc.weight": weight, "fc.bias": weight[:, 0].copy()}
    inputs = [value("x", F32, 1, 4096), *inputs_for(tensors)]
    onnx.save(model(graph(nodes, inputs, [value("y", F32, 1, 3072)])), tmp_path / "in.onnx")
    options = saved(tmp_path, {name: x.astype(np.float16) for name, x in tensors.items()})
    planned = plan(tmp_path / "in.onnx", *options)
    assert planned["model"]["weight_bytes"] == sum(x.nbytes for x in tensors.values())
    assert len(planned["fold"]["folded"]) == 1 and not planned["warnings"]

    output = tmp_path / "out.onnx"
    peak = peak_of("fold", tmp_path / "in.onnx", "-o", output, *options, "--host-budget", "24MiB")
    assert SANITIZED or peak <= 24 * MIB
    x = noise(1, 4096)
    np.testing.assert_array_equal(results(output, {"x": x})[0], x @ weight.T + weight[:, 0])
