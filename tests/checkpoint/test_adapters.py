"""--adapter, beside PEFT's formulas in NumPy. bench/adapters.py compares with the libraries."""

import json
import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from support.checkpoints import save_peft, save_tensors
from support.command import SANITIZED, peak_of, plan
from support.graphs import F32, I64, MIB, graph, model, node, noise, value
from support.judge import results
from support.weightless import attempt, showing, weights_after

W, A, B = noise(6, 4), noise(2, 4), noise(6, 2)
FACTORS = {"fc.lora_A.weight": A, "fc.lora_B.weight": B}


def holding(weights, proto=None):
    proto = proto or showing(weights)
    kept = [each for each in proto.graph.input if each.name not in weights]
    del proto.graph.input[:]
    proto.graph.input.extend(kept)
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(x, n) for n, x in weights.items())
    return proto


def assert_merges(folder, weights, adapter, want, *options):
    got = weights_after(folder, holding(weights), "--adapter", adapter, *options)
    assert got.keys() == weights.keys()
    for name, x in (weights | want).items():
        np.testing.assert_allclose(got[name], x, rtol=1e-6, atol=1e-6, err_msg=name)


def with_norms(x, magnitudes):
    """Each row of `x`, flattened, gets its magnitude."""
    norms = np.linalg.norm(x.reshape(len(x), -1), axis=1)
    return (x.T * (magnitudes.flatten() / norms)).T


@pytest.mark.parametrize(
    ("config", "suffix", "scale"),
    [
        ({"r": 2, "lora_alpha": 3}, "", 1.5),
        ({"r": 2, "lora_alpha": 3, "use_rslora": True}, ",scale=-2", -6 / 2**0.5),
        ({"r": 8, "lora_alpha": 3, "rank_pattern": {"fc": 2}}, "/adapter_model.safetensors", 1.5),
    ],
)
def test_scales(tmp_path, config, suffix, scale):
    adapter = f"{save_peft(tmp_path / 'a,b', FACTORS, **config)}{suffix}"
    weights = {"net.fc.weight": W, "net.other.weight": W + 1}
    assert_merges(tmp_path, weights, adapter, {"net.fc.weight": W + scale * B @ A})


MODULES = ["q", "l.0.q", "l.1.q", "l.12.q", "l.1.k_q", "l.1.mlp.up", "l.1.mlp.down"]


@pytest.mark.parametrize(
    "keys",
    [
        ["q"],
        ["^q", "l.1.q", "1...q"],
        [r"l\.\d\.q", r".*"],
        [r"(?:0|12)\.q", r"[\d.]+mlp\.(up|x)", r"\w+?_q"],
        [r"^l\.[0-9]{2}\.q", r"l\.1\.[^.]+$"],
    ],
)
def test_patterns_match_as_in_python(tmp_path, keys):
    alphas = {key: 4 + 2 * i for i, key in enumerate(keys)}
    factors = {name.replace("fc", module): x for name, x in FACTORS.items() for module in MODULES}
    adapter = save_peft(tmp_path / "a", factors, r=2, lora_alpha=2, alpha_pattern=alphas)
    want = {}
    for module in MODULES:
        alpha = next((n for key, n in alphas.items() if re.match(rf"(.*\.)?({key})$", module)), 2)
        want[f"{module}.weight"] = W + alpha / 2 * B @ A
    assert_merges(tmp_path, dict.fromkeys(want, W), adapter, want)


@pytest.mark.parametrize("use_dora", [False, True])
def test_each_kind_of_layer(tmp_path, use_dora):
    kernel, down = noise(6, 4, 3, 2), noise(2, 4, 3, 2)
    weights = {"fc.weight": W, "conv.weight": kernel, "table.weight": W.T, "gpt.weight": W.T + 1}
    tensors = FACTORS | {"table.lora_embedding_A": A, "table.lora_embedding_B": B}
    tensors |= {"conv.lora_A.weight": down, "conv.lora_B.weight": B[..., None, None]}
    tensors |= {"gpt.lora_A.weight": A, "gpt.lora_B.weight": B}
    want = {"fc": W + B @ A, "conv": kernel + np.tensordot(B, down, 1)}
    want |= {"table": W + B @ A, "gpt": W + 1 + B @ A}
    for module, x in want.items() if use_dora else ():
        magnitudes = noise(6).reshape((1, 6, 1, 1) if module == "conv" else 6)
        tensors[f"{module}.lora_magnitude_vector"] = magnitudes
        want[module] = with_norms(x, magnitudes)
    want = {f"{name}.weight": x.T if name in ("table", "gpt") else x for name, x in want.items()}
    adapter = save_peft(tmp_path / "a", tensors, r=2, lora_alpha=2, use_dora=use_dora)
    assert_merges(tmp_path, weights, adapter, want)


@pytest.mark.parametrize("says_transposed", [False, True])
@pytest.mark.parametrize("reads_transposed", [False, True])
def test_a_square_weight_is_merged_as_its_layer_reads_it(
    tmp_path, says_transposed, reads_transposed
):
    w, up, x = noise(4, 4), noise(4, 2), noise(3, 4)
    nodes = [node("Gemm", "x fc.weight", "y", transB=int(not reads_transposed))]
    proto = model(
        graph(nodes, [value("x", F32, 3, 4)], [value("y", F32, 3, 4)], **{"fc.weight": w})
    )
    config = {"r": 2, "lora_alpha": 2, "fan_in_fan_out": says_transposed}
    adapter = save_peft(tmp_path / "a", FACTORS | {"fc.lora_B.weight": up}, **config)
    attempt(tmp_path, proto, "--adapter", adapter)
    want = x @ (w if reads_transposed else w.T) + x @ A.T @ up.T
    np.testing.assert_array_equal(results(tmp_path / "out.onnx", {"x": x})[0], want)


def test_saved_tensors_come_before_the_merge_and_adapters_add_up(tmp_path):
    weights = {"fc.weight": W, "fc.bias": noise(6), "head.weight": W - 1}
    saved = {"fc.base_layer.weight": 2 * W, "head.weight": (W + 1).astype(np.float16)}
    first = save_peft(tmp_path / "a", FACTORS | saved | {"fc.lora_B.bias": B[:, 0]}, lora_alpha=4)
    second = save_peft(tmp_path / "b", FACTORS, lora_alpha=1)
    want = {
        "fc.weight": 2 * W + 2.5 * B @ A,
        "fc.bias": noise(6) + 2 * B[:, 0],
        "head.weight": W + 1,
    }
    assert_merges(tmp_path, weights, first, want, "--adapter", second)


@pytest.mark.parametrize("kept", ["embed", "head"])
@pytest.mark.parametrize("changed", ["embed", "head", "both"])
def test_a_saved_module_is_untied_and_a_merge_is_shared(tmp_path, kept, changed):
    nodes = [
        node("Gather", f"{kept}.weight ids", "h"),
        node("Gemm", f"h {kept}.weight", "y", transB=1),
    ]
    for each, module in zip(nodes, ("embed", "head"), strict=True):
        each.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=f"['', '{module}', 'n']")
    ends = [value("ids", I64, 6)], [value("y", F32, 6, 6)]
    proto = model(graph(nodes, *ends, **{f"{kept}.weight": W}))
    new = W + B @ A
    merge = {"head.lora_A.weight": A, "head.lora_B.weight": B}
    tensors = merge if changed == "both" else {f"{changed}.weight": new}
    attempt(tmp_path, proto, "--adapter", save_peft(tmp_path / "a", tensors, lora_alpha=2))
    want = (W if changed == "head" else new) @ (W if changed == "embed" else new).T
    np.testing.assert_array_equal(results(tmp_path / "out.onnx", {"ids": np.arange(6)})[0], want)


CONFIG = {"lora_adapter_metadata": json.dumps({"unet.r": 2, "unet.lora_alpha": 5})}
OUT, RESNET = "mid_block.attn1.to_out.0", "up_blocks.0.resnets.0.conv1"


@pytest.mark.parametrize(
    ("module", "name", "factors", "alpha", "metadata", "scale"),
    [
        (OUT, f"transformer.{OUT}.lora_", "A B", None, None, 1),
        (OUT, f"unet.{OUT}.lora_", "A B", None, CONFIG, 2.5),
        (OUT, f"unet.{OUT}.lora.", "down up", None, None, 1),
        (OUT, "mid_block.attn1.processor.to_out_lora.", "down up", None, None, 1),
        (OUT, "lora_unet_mid_block_attn1_to_out_0.lora_", "down up", 3, None, 1.5),
        (OUT, "lora_unet_mid_block_attn1_to_out_0.lora_", "down up", None, None, 1),
        (RESNET, "lora_unet_output_blocks_0_0_in_layers_2.lora_", "down up", 1, None, 0.5),
    ],
)
def test_diffusers_and_kohya(tmp_path, module, name, factors, alpha, metadata, scale):
    tensors = {f"{name}{key}.weight": x for key, x in zip(factors.split(), (A, B), strict=True)}
    if alpha:
        tensors[name.replace(".lora_", ".alpha")] = np.array(alpha, ml_dtypes.bfloat16)
    path = save_tensors(tmp_path / "a" / "pytorch_lora_weights.safetensors", tensors, metadata)
    weights = {f"m.{OUT}.weight": W, f"m.{RESNET}.weight": W}
    assert_merges(tmp_path, weights, path.parent, {f"m.{module}.weight": W + scale * B @ A})


@pytest.mark.parametrize(
    ("linear1", "modulation", "factors"),
    [
        (
            "lora_unet_single_blocks_0_linear1",
            "lora_unet_final_layer_adaLN_modulation_1",
            "down up",
        ),
        (
            "diffusion_model.single_blocks.0.linear1",
            "diffusion_model.final_layer.adaLN_modulation.1",
            "A B",
        ),
    ],
)
def test_fluxs_fused_layers_are_divided(tmp_path, linear1, modulation, factors):
    ups, (down, up) = {linear1: noise(28, 2), modulation: B}, factors.split()
    tensors = {f"{name}.lora_{down}.weight": A for name in ups}
    tensors |= {f"{name}.lora_{up}.weight": x for name, x in ups.items()}
    layers = ["attn.to_q", "attn.to_k", "attn.to_v", "proj_mlp"]
    names = [f"single_transformer_blocks.0.{layer}.weight" for layer in layers]
    changes = dict(zip(names, np.split(ups[linear1] @ A, [4, 8, 12]), strict=True))
    changes["norm_out.linear.weight"] = np.roll(B @ A, 3, axis=0)
    weights = {name: noise(*x.shape, seed=i) for i, (name, x) in enumerate(changes.items())}
    path = save_tensors(tmp_path / "a.safetensors", tensors)
    assert_merges(tmp_path, weights, path, {n: weights[n] + x for n, x in changes.items()})

    tensors[f"{linear1}.lora_{up}.weight"] = noise(10, 2)
    save_tensors(path, tensors)
    (tmp_path / "out.onnx").unlink()
    assert "does not fit" in attempt(tmp_path, holding(weights), "--adapter", path, status=1)


def test_one_part_of_a_pipeline_is_chosen(tmp_path):
    tensors = {f"text_encoder.{name}": x for name, x in FACTORS.items()}
    tensors |= {f"text_encoder_2.{name}": 2 * x for name, x in FACTORS.items()}
    path = save_tensors(tmp_path / "a.safetensors", tensors)
    message = attempt(tmp_path, holding({"fc.weight": W}), "--adapter", path, status=1)
    assert "'text_encoder_2.fc.lora_A.weight'" in message and "part=" in message
    want = {"fc.weight": W + 4 * B @ A}
    assert_merges(tmp_path, {"fc.weight": W}, f"{path},part=text_encoder_2", want)


@pytest.mark.parametrize(
    ("tensors", "config", "word"),
    [
        ({}, {"peft_type": "LOHA"}, "LOHA"),
        ({}, {"init_lora_weights": "pissa_niter_4"}, "pissa_niter_4"),
        ({}, {"target_parameters": ["experts"]}, "target_parameters"),
        ({}, {"layer_replication": [[0, 1]]}, "layer_replication"),
        ({}, {"trainable_token_indices": [0]}, "trainable_token_indices"),
        ({}, {"alora_invocation_tokens": [0]}, "alora_invocation_tokens"),
        ({}, {"use_dora": True}, "lora_magnitude_vector"),
        ({}, {"r": 3}, "another rank"),
        ({}, {"lora_alpha": "big"}, "alpha"),
        ({}, {"alpha_pattern": {"(?<!x)fc": 1}}, "(?<!x)fc"),
        ({}, {"rank_pattern": {"(a{999}){999}": 1}}, "too long"),
        ({"fc.lora_E": A}, {}, "fc.lora_E"),
        ({"q.lora_A.weight": A}, {}, "q.lora_A.weight"),
        ({"a.q.lora_A.weight": A, "a.q.lora_B.weight": B}, {}, "a.q.lora_A.weight"),
        ({"fc.lora_B.bias": noise(6)}, {}, "fc.lora_B.bias"),
        ({"fc.lora_A.weight": noise(2, 5)}, {}, "float32[2, 5]"),
        ({"q.weight": noise(7, 4)}, {}, "float32[7, 4]"),
        ({"q.lora_A.weight": A, "q.lora_B.weight": B}, {}, "quantized"),
    ],
)
def test_what_is_no_plain_merge_is_refused_by_name(tmp_path, tensors, config, word):
    proto = holding({"fc.weight": W, "q.weight": W.astype(np.int8)})
    adapter = save_peft(tmp_path / "a", FACTORS | tensors, **config)
    assert word in attempt(tmp_path, proto, "--adapter", adapter, status=1)


def test_the_scale_is_never_guessed(tmp_path):
    adapter, proto = save_peft(tmp_path / "a", FACTORS), holding({"fc.weight": W})
    attempt(tmp_path, proto, "--adapter", f"{adapter},scale=high", status=2)
    (adapter / "adapter_config.json").unlink()
    assert "adapter_config.json" in attempt(tmp_path, proto, "--adapter", adapter, status=1)


@pytest.mark.parametrize("is_embedding", [False, True])
def test_a_merge_streams_and_rounds_once(tmp_path, is_embedding):
    w, down, up = np.tile(noise(64, 2048), (64, 1)), noise(4, 2048) / 7, noise(4096, 4)
    tensors = {"fc.lora_A.weight": down, "fc.lora_B.weight": up}
    if is_embedding:
        tensors = {"fc.lora_embedding_A": up.T, "fc.lora_embedding_B": down.T}
    magnitudes = tensors["fc.lora_magnitude_vector"] = noise(w.shape[is_embedding]) + 50
    weights = {"fc.weight": w.astype(np.float16)}
    onnx.save(showing(weights), tmp_path / "in.onnx")
    options = ["--weights", save_tensors(tmp_path / "w", weights), "--no-fold", "--adapter"]
    options += [save_peft(tmp_path / "a", tensors, lora_alpha=4), "--fold-host-budget", "24MiB"]
    assert plan(tmp_path / "in.onnx", *options)["fold"]["host_peak_bytes"] <= 24 * MIB
    peak = peak_of("fold", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *options)
    assert SANITIZED or peak <= 24 * MIB

    merged = w + up.astype(np.float64) @ down
    want = with_norms(merged.T, magnitudes).T if is_embedding else with_norms(merged, magnitudes)
    got = onnx.numpy_helper.to_array(onnx.load(tmp_path / "out.onnx").graph.initializer[0])
    np.testing.assert_allclose(got, want, rtol=2**-11 * 1.02, atol=1e-6)
