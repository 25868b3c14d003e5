"""Where the native program and libraries are, and where they should look for NVIDIA's."""

import os
import sys
from pathlib import Path

NATIVE = Path(__file__).parent / "native"


def name_nvidia_packages() -> None:
    """Adds the library folders of NVIDIA's pip packages to FOLDPLAN_CUDA_PATH."""
    given = os.environ.get("FOLDPLAN_CUDA_PATH", "").split(":")
    found = [str(lib.absolute()) for entry in sys.path for lib in Path(entry).glob("nvidia/*/lib")]
    if found:
        os.environ["FOLDPLAN_CUDA_PATH"] = ":".join(dict.fromkeys(filter(None, given + found)))
