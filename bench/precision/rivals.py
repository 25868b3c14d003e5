"""python -m bench.precision.rivals half|int4 MODEL OUTPUT [BLOCK]: the other converters."""

import logging
import sys
import warnings

import onnx


def half(model: str, output: str) -> None:
    """The form that takes a path is the leaner, and the only one for models over 2 GiB."""
    from onnxconverter_common.float16 import convert_float_to_float16_model_path

    converted = convert_float_to_float16_model_path(model, keep_io_types=True)
    onnx.save(converted, output, save_as_external_data=True, location="rival.onnx.data")


def int4(model: str, output: str, block: str = "32") -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(model), block_size=int(block))
    quantizer.process()
    quantizer.model.save_model_to_file(output, True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    (half if sys.argv[1] == "half" else int4)(*sys.argv[2:])
