"""Every way that ONNX can spell a tensor gives the same elements."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.command import fold
from support.files import field, varint, with_initializer
from support.graphs import graph, model, node, value

TYPES = "FLOAT DOUBLE INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 BOOL FLOAT16 BFLOAT16"
TYPES += " FLOAT8E4M3FN INT4 UINT2 COMPLEX64"


def sample(elem_type, shape):
    dtype = helper.tensor_dtype_to_np_dtype(elem_type)
    numbers = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, shape)
    if elem_type in (TensorProto.BOOL, TensorProto.UINT2, TensorProto.INT4):
        return (numbers % (2 if elem_type == TensorProto.BOOL else 4)).astype(dtype)
    return (numbers if dtype.kind in "iu" else numbers % 16 - 8).astype(dtype)


def assert_transposes(folder, tensor_bytes, array):
    elem_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    body = graph([node("Transpose", "w", "y")], [], [value("y", elem_type, *array.T.shape)])
    source, output = folder / "in.onnx", folder / "out.onnx"
    source.write_bytes(with_initializer(model(body, opset=25, ir=13), tensor_bytes))
    fold(source, output, "--max-growth", "unlimited", "--tile-size", "4KiB")
    (result,) = onnx.load(output).graph.initializer
    assert result.name == "y"
    assert numpy_helper.to_array(result).tobytes() == array.T.tobytes()


@pytest.mark.parametrize("shape", [(3, 5), (101, 75)])
@pytest.mark.parametrize("name", TYPES.split())
def test_typed_fields(tmp_path, name, shape):
    elem_type = getattr(TensorProto, name)
    array = sample(elem_type, shape)
    tensor = helper.make_tensor("w", elem_type, shape, array.flatten())
    assert not tensor.raw_data
    assert_transposes(tmp_path, tensor.SerializeToString(), array)


def test_unpacked_floats_and_packed_dims(tmp_path):
    array = sample(TensorProto.FLOAT, (70, 90))
    entries = b"".join(b"\x25" + number.tobytes() for number in array.flat)
    header = field(1, varint(70) + varint(90)) + field(2, TensorProto.FLOAT) + field(8, b"w")
    assert_transposes(tmp_path, entries + header, array)


def test_integers_in_several_runs_between_other_fields(tmp_path):
    array = sample(TensorProto.INT64, (70, 90))
    numbers = [int(n) for n in array.flat]
    data = field(7, b"".join(map(varint, numbers[:1000]))) + field(1, 70) + field(7, b"")
    data += b"".join(field(7, n) for n in numbers[1000:3000]) + field(8, b"w") + field(1, 90)
    data += field(7, b"".join(map(varint, numbers[3000:]))) + field(2, TensorProto.INT64)
    assert_transposes(tmp_path, data, array)
