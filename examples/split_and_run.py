"""Splits a model for a card that cannot hold it whole, and runs the pieces in turn.

python split_and_run.py MODEL.onnx DEVICE_BUDGET FOLDER INPUTS.npz OUTPUTS.npz
"""

import sys

import foldplan
import numpy as np
from run_pieces_onnxruntime import USUAL_DEVICE


def main(model: str, device_budget: str, folder: str, inputs_path: str, outputs_path: str) -> None:
    inputs = dict(np.load(inputs_path))
    plan = foldplan.split(
        model,
        folder,
        device_budget=device_budget,
        shape={name: array.shape for name, array in inputs.items()},
        runtime="onnxruntime",
        compiler="none",
    )
    print(f"{len(plan['partitions'])} pieces, residency {plan['residency']}")
    pieces = foldplan.load(folder, device=USUAL_DEVICE)
    np.savez(outputs_path, **pieces(inputs))


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    main(*sys.argv[1:])
