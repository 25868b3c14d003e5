"""python -m bench.rivals TOOL MODEL OUT [--everything]: folds with another tool.

Each is set to simplify as it does by default, at the level that emits only standard operators. With
--everything its size limits are lifted too. Weights stay external if they were.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

UNLIMITED = 2**60


def is_external(model: str) -> bool:
    return Path(f"{model}.data").exists()


def save(folded: Any, model: str, output: str) -> None:
    import onnx

    location = f"{Path(output).name}.data"
    onnx.save(folded, output, save_as_external_data=is_external(model), location=location)


def onnxsim(model: str, output: str, everything: bool) -> None:
    import onnxsim

    del everything  # it has no limit by default
    save(onnxsim.simplify(model)[0], model, output)


def onnxslim(model: str, output: str, everything: bool) -> None:
    import onnxslim

    del everything  # it has no limit by default
    save(onnxslim.slim(model), model, output)


def polygraphy(model: str, output: str, everything: bool) -> None:
    import onnx
    from polygraphy.backend.onnx import fold_constants

    del everything  # it has no limit by default
    save(fold_constants(onnx.load(model)), model, output)


def onnxruntime(model: str, output: str, everything: bool) -> None:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = output
    entries = {"disable_prepacking": "1", "disable_quant_qdq": str(int(everything))}
    if is_external(model):
        entries["optimized_model_external_initializers_file_name"] = f"{Path(output).name}.data"
    for key, value in entries.items():
        options.add_session_config_entry(f"session.{key}", value)
    ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def onnxscript(model: str, output: str, everything: bool) -> None:
    from onnxscript import ir, optimizer

    limits = {"input_size_limit": UNLIMITED, "output_size_limit": UNLIMITED} if everything else {}
    graph = ir.load(model)
    optimizer.optimize(graph, **limits)
    data = f"{Path(output).name}.data" if is_external(model) else None
    ir.save(graph, output, external_data=data)


TOOLS: dict[str, Callable[[str, str, bool], None]] = {
    tool.__name__: tool for tool in (onnxruntime, onnxscript, onnxsim, onnxslim, polygraphy)
}

if __name__ == "__main__":
    TOOLS[sys.argv[1]](sys.argv[2], sys.argv[3], "--everything" in sys.argv)
