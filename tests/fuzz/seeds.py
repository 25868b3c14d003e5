"""Writes small inputs for each target of `make fuzz`: seeds.py FOLDER [FOLDER_OF_PT2 ...]"""

import json
import math
import random
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
from differential.compare import make_model
from nodes.cases import load
from pitfalls import cases  # noqa: F401  (it fills CASES)
from pitfalls.kit import CASES
from support.archives import CODES, PROGRAM, ROOT, Archive, tensor
from support.checkpoints import header_of, save_shards, save_tensors
from support.command import run
from support.graphs import F32, graph, model, node, noise, value
from support.weightless import TWO_LAYERS, two_layers

LARGEST_BYTES = 6000
ENTRY_MARK = b"\n@@"  # as in fuzz.c

HINTS = {
    "Draw": {
        "outputs": [{"dtype": "float16", "shape": ["in0[0]", "ceil_div(width, 16) * (2 + 1)", 4]}],
        "workspace_bytes": "24 * numel(in0) / max(1, min(in0[-1], width - 3))",
        "retained_bytes": "4 MiB",
    },
    "mine::Draw": {"workspace_bytes": 4e9, "comment": "a note"},
}
TARGET = {"name": "card", "compute_capability": 90, "cudnn_version": 91002, "basis": "queried"}
TARGET |= {"memory_bytes": "80 GiB", "context_bytes": 1 << 29}
TABLES = [
    "id,lower,upper,size\na,0,2,8\nb,1,3,4\nc,2,4,8\nd,0,4,3\ne,3,9,1024\n",
    '\ufeffMy buffers\r\nSize;ID;Upper;Lower;alignment\r\n\r\n1 KiB;"a;""";2;0;64\r\n8;b;3;1;1\r\n',
    "id\tstart\tend\tsize\toffset\na\t0\t2\t8\t0\nb\t1\t3\t4\t8\n",
]
SIZES = ["2*s0*s1 - 1", "floordiv(max(s0, 3) + 1, 2)*min(s1, 7) + broadcast(s0, s1)"]


def onnx_models():
    for index, case in enumerate(load()):
        if "expanded" in case.name and index % 8:
            continue
        # All inputs constant, so that it is evaluated; or all but the first, which is dynamic.
        inputs = case.model.graph.input
        kept = int(index % 3 == 0 and len(inputs) > 0)
        for given, info in zip(case.inputs[kept:], inputs[kept:], strict=True):
            given.name = info.name
            case.model.graph.initializer.append(given)
        del inputs[kept:]
        for dim in inputs[0].type.tensor_type.shape.dim[:1] if kept else ():
            dim.dim_param = "n"
        for output in case.model.graph.output:
            output.ClearField("type")
        yield case.model
    yield from (make_model(random.Random(seed), is_split=False)[0] for seed in range(150))
    yield from (build().model for build in CASES)


def call_alone(source, call, is_constant):
    """An archive with just that call. Its operands are weights if they can be."""
    archive = Archive()
    for field in ("inputs", "outputs"):
        for name in dict.fromkeys(re.findall(r'{"name": "(\w+)"}', json.dumps(call[field]))):
            if not (described := source["tensor_values"].get(name)):
                continue
            sizes = [size.get("as_int", math.inf) for size in described["sizes"]]
            dtype = next((key for key, code in CODES.items() if code == described["dtype"]), None)
            if field == "outputs":
                archive.output(name)
            elif is_constant and dtype and math.prod(sizes) <= 200:
                archive.weight(name, np.abs(noise(*sizes)).astype(dtype))
                continue
            else:
                archive.graph["inputs"].append(tensor(name))
                archive.signature["input_specs"].append({"user_input": {"arg": tensor(name)}})
            archive.graph["tensor_values"][name] = described
    archive.graph["nodes"].append(call | {"metadata": {}})
    return {ROOT + name: content for name, content in archive.entries().items()}


def listing(entries):
    texts = ((name, c.encode() if isinstance(c, str) else c) for name, c in entries.items())
    return ENTRY_MARK.join(name.encode() + b"\n" + content for name, content in texts)


def pt2_seeds(paths):
    """Small archives whole, and from any archive one call of each operator, and the sizes."""
    seen = set()
    for path in paths:
        try:
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
                text = archive.read(next(name for name in names if name.endswith(PROGRAM)))
                source = json.loads(text)["graph_module"]["graph"]
                if path.stat().st_size <= 4 * LARGEST_BYTES:
                    yield "zip", path.read_bytes()
                    yield "pt2", listing({name: archive.read(name) for name in names})
            for call in source["nodes"]:
                for is_constant in {False, True} if call["target"] not in seen else ():
                    yield "pt2", listing(call_alone(source, call, is_constant))
                seen.add(call["target"])
        except Exception:
            continue  # the tests damage some on purpose
        yield from (("size", size) for size in re.findall(rb'"expr_str": "([^"]{,500})"', text))


def plans(folder):
    """Also leaves the model that hints are for, and the plan that others are compared with."""
    nodes = [
        node("Transpose", "w", "t", perm=[1, 0, 2, 3], name="/a/t"),
        node("Conv", "x t", "c", name="/a/conv"),
        node("Draw", "c", "d", domain="mine", width=40, name="/b/draw"),
        node("Relu", "d", "y", name="/b/relu"),
    ]
    x, y = value("x", F32, "n", 2, 9, 9), value("y", F32, "n", 9, 4)
    source = folder / "custom.onnx"
    onnx.save(model(graph(nodes, [x], [y], w=noise(2, 4, 3, 3)), domains=["mine"]), source)
    run("plan", source, "--json", folder / "custom.json")
    for options in (
        [],
        ["--runtime=torch", "--iterations=2"],
        ["--device-budget=2KiB", "--dim=n=2"],
    ):
        text = run("plan", source, "--json", "-", *options, status=None).stdout
        yield json.dumps(json.loads(text), separators=(",", ":"))


def unframed(tensors, metadata=None):
    """As fuzz.c takes a safetensors file."""
    header = json.dumps(header_of(tensors) | {"__metadata__": metadata}).encode()
    content = header + b"\n" + b"".join(x.tobytes() for x in tensors.values())
    return content.replace(b":", b": ", 1) if len(content) % 8 == 0 else content


def checkpoints(folder):
    """Also leaves the model that they are for, and the shards of an index."""
    onnx.save(two_layers("net."), folder / "custom.bare.onnx")
    yield save_shards(folder, TWO_LAYERS, stem="custom.shard").read_bytes()
    yield unframed(TWO_LAYERS, {"net.head.bias": "layers.0.fc.bias"})
    yield unframed({f"model.{name}": x.astype(np.float16) for name, x in TWO_LAYERS.items()})

    save_tensors(folder / "custom.safetensors", TWO_LAYERS)
    down, up, row = noise(2, 6), noise(6, 2), noise(6)
    peft = {"lora_A.weight": down, "lora_B.weight": up, "lora_magnitude_vector": row, "bias": row}
    config = {
        "r": 4,
        "rank_pattern": {r"(?:l\w+?)\.[\d.]{1,2}fc": 2},
        "alpha_pattern": {"^a.fc": 1},
    }
    for prefix in ("base_model.model", "unet"):
        tensors = {f"{prefix}.layers.1.fc.{name}": x for name, x in peft.items()}
        yield unframed(tensors, {"lora_adapter_metadata": json.dumps(config)})
    kohya = {"lora_down.weight": down, "lora_up.weight": up, "alpha": np.array(1.0)}
    for module in ("layers_1_fc", "input_blocks_1_0_op"):
        yield unframed({f"lora_unet_{module}.{name}": x for name, x in kohya.items()})


def seeds(folder, archives):
    for proto in onnx_models():
        if proto.ByteSize() <= LARGEST_BYTES:
            yield "onnx", proto.SerializeToString()
    yield from pt2_seeds(archives)
    yield from (("size", text.encode()) for text in SIZES)
    yield from (("plan", text.encode()) for text in plans(folder))
    yield from (("checkpoint", content) for content in checkpoints(folder))
    yield from (("csv", text.encode()) for text in TABLES)
    for hints in (TARGET, {"format_version": 1, "operators": HINTS}):
        yield "hints", json.dumps(hints).encode()


def main(folder, *others):
    archives = [path for other in others for path in sorted(other.rglob("*.pt2"))]
    folder.mkdir(parents=True, exist_ok=True)
    for index, (kind, content) in enumerate(dict.fromkeys(seeds(folder, archives))):
        (folder / kind).mkdir(exist_ok=True)
        (folder / kind / f"seed-{index}").write_bytes(content)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
