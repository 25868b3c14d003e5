"""The shapes of ai.onnx.ml's operators, judged by onnxruntime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.command import fold, plan
from support.graphs import F32, F64, I64, graph, model, node, noise, value
from support.judge import results

TEXT = TensorProto.STRING
ML = "ai.onnx.ml"
NAMES = ["cat", "dog", "eel", "fox"]
STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [0, 0, 0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_values": [0.0] * 3,
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
}
NEW_STUMP = {
    "tree_roots": [0],
    "nodes_featureids": [0],
    "nodes_modes": numpy_helper.from_array(np.uint8([0])),
    "nodes_splits": numpy_helper.from_array(np.float64([0])),
    "nodes_truenodeids": [0],
    "nodes_falsenodeids": [1],
    "nodes_trueleafs": [1],
    "nodes_falseleafs": [1],
    "leaf_targetids": [0, 1],
    "leaf_weights": numpy_helper.from_array(np.float64([1, 2])),
}


def leaves(prefix, ids):
    found = {"treeids": [0, 0], "nodeids": [1, 2], "ids": ids, "weights": [0.5, 1.0]}
    return STUMP | {f"{prefix}_{key}": items for key, items in found.items()}


def lines(count, **more):
    return {"coefficients": [1.0] * 3 * count, "intercepts": [0.0] * count} | more


def vectors(classes, **more):
    return {
        "classlabels_ints": list(range(classes)),
        "vectors_per_class": [1] * classes,
        "support_vectors": [1.0] * 3 * classes,
        "coefficients": [1.0] * classes * (classes - 1),
        "rho": [0.0] * (classes * (classes - 1) // 2),
        "kernel_params": [1.0, 0.0, 1.0],
    } | more


PLANE = {"coefficients": [1.0] * 3, "rho": [0.0], "kernel_params": [1.0, 0.0, 1.0]}
TABLE = {"keys_int64s": [1, 2]}
CASES = [
    ("Binarizer", 1, F32, {}),
    ("Imputer", 1, I64, {"imputed_value_int64s": [1]}),
    ("Normalizer", 1, I64, {"norm": "L1"}),
    ("Scaler", 1, F64, {"offset": [1.0], "scale": [2.0]}),
    ("CategoryMapper", 1, I64, {"cats_int64s": [0, 1, 2, 3], "cats_strings": NAMES}),
    ("LabelEncoder", 1, I64, {"classes_strings": NAMES, "default_string": "none"}),
    ("LabelEncoder", 2, I64, TABLE | {"values_floats": [1.0, 2.0]}),
    ("LabelEncoder", 2, I64, TABLE | {"values_strings": NAMES[:2]}),
    ("LabelEncoder", 4, I64, TABLE | {"values_tensor": numpy_helper.from_array(np.ones(2))}),
    ("OneHotEncoder", 1, I64, {"cats_int64s": list(range(2000))}),
    ("FeatureVectorizer", 1, F64, {"inputdimensions": [5]}),
    ("ArrayFeatureExtractor", 1, F32, {}),
    ("LinearRegressor", 1, F32, lines(2, targets=2)),
    ("SVMRegressor", 1, F32, PLANE),
    ("TreeEnsembleRegressor", 3, F64, leaves("target", [0, 1]) | {"n_targets": 2}),
    ("TreeEnsemble", 5, F64, NEW_STUMP | {"n_targets": 2}),
    ("LinearClassifier", 1, F32, lines(1, classlabels_ints=[0, 1])),
    ("LinearClassifier", 1, F32, lines(4, classlabels_strings=NAMES)),
    ("SVMClassifier", 1, F32, vectors(2)),
    ("SVMClassifier", 1, F32, vectors(4)),
    ("SVMClassifier", 1, F32, vectors(4, prob_a=[1.0] * 6, prob_b=[0.0] * 6)),
    ("TreeEnsembleClassifier", 1, F32, leaves("class", [0, 0]) | {"classlabels_int64s": [0, 1]}),
    ("TreeEnsembleClassifier", 3, F32, leaves("class", [0, 3]) | {"classlabels_strings": NAMES}),
]


def save(folder, nodes, inputs, outputs, version=1, **weights):
    """A version of None leaves the domains unimported."""
    made = model(graph(nodes, inputs, [onnx.ValueInfoProto(name=y) for y in outputs], **weights))
    if version:
        made.opset_import.append(helper.make_opsetid(ML, version))
    onnx.save(made, folder / "model.onnx")
    return folder / "model.onnx"


def values(path, *options):
    made = plan(path, "--device-budget=8GiB", *options)
    return {each["name"]: each for each in made["graph"]["values"]}


@pytest.mark.parametrize(("op", "version", "dtype", "attributes"), CASES)
def test_shapes_for_many_samples_and_for_one(tmp_path, op, version, dtype, attributes):
    outputs = "y z" if op.endswith("Classifier") else "y"
    places = {"i": np.int64([[0, 1], [2, 0]])} if op == "ArrayFeatureExtractor" else {}
    only = node(op, " ".join(["x", *places]), outputs, domain=ML, **attributes)
    for shape in [(7, 3)] if op.startswith("Tree") and version > 1 else [(7, 3), (3,)]:
        x = np.ones(shape, helper.tensor_dtype_to_np_dtype(dtype))
        inputs = [value("x", dtype, "n", *shape[1:])]
        path = save(tmp_path, [only], inputs, outputs.split(), version, **places)
        found = values(path, f"--dim=n={shape[0]}")
        for name, want in zip(outputs.split(), results(path, {"x": x}), strict=True):
            assert found[name]["shape"] == list(want.shape)
            assert found[name]["dtype"] == want.dtype.name.replace("object", "string")


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("DictVectorizer", {"int64_vocabulary": [1, 2, 5]}),
        ("CastMap", {"cast_to": "TO_INT64", "map_form": "SPARSE", "max_map": 9}),
    ],
)
def test_a_map_becomes_a_row(tmp_path, op, attributes):
    entries = helper.make_map_type_proto(I64, helper.make_tensor_type_proto(F32, []))
    inputs = [helper.make_value_info("x", entries)]
    path = save(tmp_path, [node(op, "x", "y", domain=ML, **attributes)], inputs, ["y"])
    (found,) = (each for each in plan(path)["graph"]["values"] if each["name"] == "y")
    assert found["shape"] == list(results(path, {"x": {1: 2.0}})[0].shape)


def test_labels_and_maps_of_scores_get_a_verdict_and_survive_a_fold(tmp_path):
    labels = {"classlabels_strings": [name * 10 for name in NAMES]}
    nodes = [
        node("LinearClassifier", "x", "label scores", domain=ML, **lines(4, **labels)),
        node("Identity", "label", "y"),
        node("ZipMap", "scores", "z", domain=ML, **labels),
    ]
    path, feed = save(tmp_path, nodes, [value("x", F32, "n", 3)], ["y", "z"]), {"x": noise(5, 3)}
    onnx.save(
        onnx.shape_inference.infer_shapes(onnx.load(path)), path
    )  # as converters declare them
    found = values(path, "--dim=n=1000", "--no-fold")
    assert 1000 * 30 < found["y"]["size_bytes"] < 1000 * 100
    assert 4000 * (30 + 4) < found["z"]["size_bytes"] < 4000 * 200
    fold(path, tmp_path / "out.onnx")
    assert results(tmp_path / "out.onnx", feed)[1] == results(path, feed)[1]


def test_the_length_of_the_callers_strings_is_not_guessed(tmp_path):
    path = save(tmp_path, [node("Concat", "x x", "y", axis=0)], [value("x", TEXT, 4)], ["y"])
    assert len(plan(path, "--device-budget=8GiB", status=4)["run"]["unknown"]) == 2


def test_a_domain_need_not_be_imported(tmp_path):
    nodes = [
        node("FastGelu", "x", "a", domain="com.microsoft"),
        node("LabelEncoder", "a", "y", domain=ML, keys_floats=[0.0], values_int64s=[1]),
    ]
    path = save(tmp_path, nodes, [value("x", F32, 2, 8)], ["y"], version=None)
    assert values(path)["y"]["size_bytes"] == results(path, {"x": noise(2, 8)})[0].nbytes
