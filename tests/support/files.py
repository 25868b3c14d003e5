"""For tests of reading and writing: protobuf by hand, and what a folder holds."""

import numpy as np
import onnx

from support.command import run
from support.graphs import F32, graph, model, node, noise, value
from support.judge import results


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    """A varint field for an int, and a length-delimited one for bytes or a message."""
    if isinstance(content, int):
        return varint(number << 3) + varint(content)
    data = content if isinstance(content, bytes) else content.SerializeToString()
    return varint(number << 3 | 2) + varint(len(data)) + data


def with_initializer(proto, tensor_bytes):
    """The model's bytes, with one more initializer that is encoded exactly as given."""
    rest = onnx.ModelProto()
    rest.CopyFrom(proto)
    rest.ClearField("graph")
    return rest.SerializeToString() + field(
        7, proto.graph.SerializeToString() + field(5, tensor_bytes)
    )


def linear(seed=0, size=64):
    """y = x @ w.T + b, which has one fold, one untouched weight and nothing else."""
    nodes = [node("Transpose", "w", "t"), node("MatMul", "x t", "p"), node("Add", "p b", "y")]
    x, y = value("x", F32, size, size), value("y", F32, size, size)
    weights = {"w": noise(size, size, seed=seed), "b": noise(size, size, seed=seed + 100)}
    return model(graph(nodes, [x], [y], **weights))


def linear_feed(size=64):
    return {"x": np.eye(size, dtype=np.float32)}


def answer(path):
    """What a saved `linear` model computes."""
    return results(path, linear_feed())[0].tobytes()


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def save_external(proto, path, location=None):
    location = location or f"{path.name}.data"
    onnx.save(proto, path, save_as_external_data=True, location=location, size_threshold=1024)
    return path


def set_external(path, **entries):
    """Rewrites where the first initializer of a saved model says its data is. None drops a key."""
    proto = onnx.load(path, load_external_data=False)
    tensor = proto.graph.initializer[0]
    merged = {entry.key: entry.value for entry in tensor.external_data} | entries
    del tensor.external_data[:]
    for key, text in merged.items():
        if text is not None:
            tensor.external_data.add(key=key, value=str(text))
    path.write_bytes(proto.SerializeToString())


def contents(folder):
    """Every regular file below `folder`, hidden ones too, with its bytes."""
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def copy_model(source, output):
    """Has foldplan read and write a model with no change to its graph."""
    run("fold", source, "-o", output, "--no-fold", "--no-sync", "--quiet")
    return output


def refusal(folder, source, output=None, *options, status=1, **process):
    """The one line with which a fold fails, having left `folder` as it was."""
    before = contents(folder)
    output = output or folder / "out.onnx"
    done = run("fold", source, "-o", output, "--quiet", *options, status=status, **process)
    assert contents(folder) == before
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr
