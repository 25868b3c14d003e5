"""Runs the pieces that `foldplan split` wrote in onnxruntime.

python run_pieces_onnxruntime.py DIR INPUTS.npz OUTPUTS.npz [DEVICE]

NumPy has no bfloat16 or float8, so such inputs and outputs are their bits, as uint16 or uint8.
"""

import sys

import foldplan
import numpy as np
import onnxruntime as ort

USUAL_DEVICE = "cuda" if "CUDAExecutionProvider" in ort.get_available_providers() else "cpu"


def main(folder: str, inputs_path: str, outputs_path: str, device: str = USUAL_DEVICE) -> None:
    model = foldplan.load(folder, device=device)
    np.savez(outputs_path, **model(dict(np.load(inputs_path))))


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(*sys.argv[1:])
