"""Runs the pieces that `foldplan split` wrote in PyTorch.

python run_pieces_torch.py DIR INPUTS.pt OUTPUTS.pt [DEVICE]

INPUTS.pt is a list of the model's inputs in the manifest's order, saved with torch.save. In a
program of your own, call the loaded split just as you would call the original model.
"""

import sys

import foldplan
import torch


def main(folder: str, inputs_path: str, outputs_path: str, device: str = "cpu") -> None:
    model = foldplan.load(folder, device=device)
    torch.save(model.run_flat(torch.load(inputs_path, map_location=device)), outputs_path)


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(*sys.argv[1:])
