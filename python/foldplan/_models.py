"""Models in memory, as files for the library. Neither onnx nor torch is imported unless in use."""

import copy
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from foldplan._errors import Error
from foldplan._library import Job
from foldplan._options import Pathlike

if TYPE_CHECKING:
    from onnx import ModelProto
    from torch.export import ExportedProgram
    from torch.onnx import ONNXProgram

Model: TypeAlias = "Pathlike | ModelProto | ExportedProgram | ONNXProgram"

LARGEST_PROTOBUF_BYTES = 2**31 - 1


def _is(model: object, module: str, name: str) -> bool:
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def _save_onnx(model: Any, path: Path) -> None:
    from google.protobuf.message import EncodeError

    if any(tensor.data_location == tensor.EXTERNAL for tensor in model.graph.initializer):
        raise Error("the ModelProto's external data has not been loaded; pass the model's path")
    try:
        data = model.SerializeToString()
    except (EncodeError, ValueError):
        data = None
    if data is not None and len(data) < LARGEST_PROTOBUF_BYTES:
        path.write_bytes(data)
        return
    del data
    # Saving this way takes the weights out of the model that it is given.
    sys.modules["onnx"].save(
        copy.deepcopy(model), path, save_as_external_data=True, location=f"{path.name}.data"
    )


def _not_a_model(model: object) -> TypeError:
    return TypeError(
        "a model is a path, an onnx.ModelProto, a torch.export.ExportedProgram or a "
        f"torch.onnx.ONNXProgram, not {type(model).__name__}"
    )


def saved_whole(model: Any, stem: Path) -> tuple[Path, str]:
    """A path from which a runtime can load the model, and what to call it in a message."""
    if isinstance(model, str | os.PathLike):
        return Path(model), os.fspath(model)
    if _is(model, "onnx", "ModelProto"):
        _save_onnx(model, path := stem.with_suffix(".onnx"))
    elif _is(model, "torch.export", "ExportedProgram"):
        sys.modules["torch.export"].save(model, path := stem.with_suffix(".pt2"))
    elif _is(model, "torch.onnx", "ONNXProgram"):
        model.save(path := stem.with_suffix(".onnx"), external_data=True)
    else:
        raise _not_a_model(model)
    return path, f"the {type(model).__name__}"


@contextmanager
def as_file(job: Job, model: object, folder: Path | None) -> Iterator[Pathlike]:
    """A path to the model. One in memory is saved meanwhile, below `folder` if given.

    Of PyTorch's programs only the graph is saved, and the weights are lent to the job.
    """
    if isinstance(model, str | os.PathLike):
        yield model
        return
    with tempfile.TemporaryDirectory(prefix=".foldplan-", dir=folder) as temporary:
        if _is(model, "onnx", "ModelProto"):
            path = Path(temporary, "model.onnx")
            _save_onnx(model, path)
        elif _is(model, "torch.export", "ExportedProgram"):
            from foldplan import _exported

            path = Path(temporary, "model.pt2")
            _exported.save_graph(job, model, path)
        elif _is(model, "torch.onnx", "ONNXProgram"):
            from foldplan import _onnx_program

            path = Path(temporary, "model.onnx")
            _onnx_program.save_graph(job, model, path)
        else:
            raise _not_a_model(model)
        try:
            yield path
        except Error as error:  # the file is gone by the time that anyone reads its name
            error.args = (str(error).replace(str(path), f"the {type(model).__name__}"),)
            raise
