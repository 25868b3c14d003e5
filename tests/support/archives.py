"""Tiny .pt2 archives, written and read without PyTorch."""

import json
import zipfile

import numpy as np

CODES = {"uint8": 1, "int32": 4, "int64": 5, "float16": 6, "float32": 7, "float64": 8, "bool": 12}
CODES["bfloat16"] = 13
ROOT = "model/"
PROGRAM = "models/model.json"
CONFIG = "data/weights/model_weights_config.json"


def symbol(name):
    return f"Symbol('{name}', positive=True, integer=True)"


def size(value):
    """A number, an expression, or an expression and its example."""
    if isinstance(value, int):
        return {"as_int": value}
    text, hint = value if isinstance(value, tuple) else (value, None)
    return {"as_expr": {"expr_str": text, "hint": hint and {"as_int": hint}}}


def dense(shape):
    strides = [1]
    for length in shape[:0:-1]:
        inner = strides[0]
        text = length[0] if isinstance(length, tuple) else length
        is_plain = isinstance(inner, int) and isinstance(length, int)
        strides.insert(0, inner * length if is_plain else f"Mul({inner}, {text})")
    return strides[: len(shape)]


def meta(shape, dtype="float32", strides=None, offset=0):
    return {
        "dtype": CODES[dtype],
        "sizes": [size(length) for length in shape],
        "requires_grad": False,
        "device": {"type": "cpu", "index": None},
        "strides": [size(stride) for stride in strides or dense(shape)],
        "storage_offset": size(offset),
        "layout": 7,
    }


def tensor(name):
    return {"as_tensor": {"name": name}}


def argument(value):
    kinds = {bool: "as_bool", int: "as_int", float: "as_float", list: "as_ints"}
    if isinstance(value, dict):
        return value
    return tensor(value) if isinstance(value, str) else {kinds[type(value)]: value}


class Archive:
    """Built a call at a time. Strings name tensors."""

    def __init__(self):
        self.graph = {"inputs": [], "outputs": [], "nodes": [], "tensor_values": {}}
        self.graph |= {"sym_int_values": {}, "sym_bool_values": {}}
        self.signature = {"input_specs": [], "output_specs": []}
        self.program = {
            "graph_module": {"graph": self.graph, "signature": self.signature},
            "range_constraints": {},
            "schema_version": {"major": 8, "minor": 15},
            "verifiers": ["TRAINING"],
        }
        self.config = {}
        self.files = {"archive_format": b"pt2", "data/sample_inputs/model.pt": b""}

    def input(self, name, shape, **description):
        self.graph["inputs"].append(tensor(name))
        self.graph["tensor_values"][name] = meta(shape, **description)
        self.signature["input_specs"].append({"user_input": {"arg": tensor(name)}})

    def weight(self, name, array, file=None, **view):
        """`array` is a whole storage, which `view` may describe a part of."""
        file = file or f"weight_{len(self.config)}"
        described = meta(view.pop("shape", array.shape), array.dtype.name, **view)
        self.files[f"data/weights/{file}"] = array.tobytes()
        self.config[name] = {"path_name": file, "is_param": True, "use_pickle": False}
        self.config[name]["tensor_meta"] = self.graph["tensor_values"][name] = described
        self.graph["inputs"].insert(0, tensor(name))
        spec = {"parameter": {"arg": {"name": name}, "parameter_name": name}}
        self.signature["input_specs"].insert(0, spec)

    def call(self, name, target, described, /, **arguments):
        self.graph["tensor_values"][name] = described
        inputs = [{"name": key, "arg": argument(value)} for key, value in arguments.items()]
        target = target if target.startswith("torch.") else f"torch.ops.aten.{target}"
        node = {"target": target, "inputs": inputs, "outputs": [tensor(name)], "metadata": {}}
        self.graph["nodes"].append(node)

    def output(self, name):
        self.graph["outputs"].append(tensor(name))
        self.signature["output_specs"].append({"user_output": {"arg": tensor(name)}})

    def entries(self):
        return {
            PROGRAM: json.dumps(self.program),
            CONFIG: json.dumps({"config": self.config}),
            "data/constants/model_constants_config.json": '{"config": {}}',
        } | self.files

    def save(self, path, deflate=lambda name: False):
        return write_zip(path, self.entries(), ROOT, deflate)


def write_zip(path, entries, root="", deflate=lambda name: False):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(root + name, content, zipfile.ZIP_DEFLATED if deflate(name) else None)
    return path


class Written:
    """An archive as foldplan left it. Reading each entry checks its CRC."""

    def __init__(self, path):
        with zipfile.ZipFile(path) as archive:
            self.files = {
                name.removeprefix(ROOT): archive.read(name) for name in archive.namelist()
            }
        self.program = json.loads(self.files[PROGRAM])
        self.graph = self.program["graph_module"]["graph"]
        self.config = json.loads(self.files[CONFIG])["config"]
        self.targets = [node["target"].split(".")[3] for node in self.graph["nodes"]]

    def array(self, name):
        """The weight of that name in the module, with its strides."""
        entry = self.config[name]
        described = entry["tensor_meta"]
        dtype = np.dtype(next(key for key, code in CODES.items() if code == described["dtype"]))
        shape, strides = ([n["as_int"] for n in described[key]] for key in ("sizes", "strides"))
        return np.ndarray(
            shape,
            dtype,
            self.files[f"data/weights/{entry['path_name']}"],
            described["storage_offset"]["as_int"] * dtype.itemsize,
            [stride * dtype.itemsize for stride in strides],
        )
