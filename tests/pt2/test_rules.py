"""ATen's shape and stride rules, against what PyTorch recorded in real exports."""

import os
import subprocess
from collections import Counter
from pathlib import Path

from support.command import FOLDPLAN

from bench.torch_memory import compare

UNSETTLED = {
    # Its strides are those of whichever kernel PyTorch chose on the exporting machine.
    ("scaled_dot_product_attention.default", "strides"),
    # For one and the same call, PyTorch records now the operand's offset and now 0.
    ("slice_scatter.default", "offset"),
}


def test_rules_give_the_recorded_types_and_strides(tmp_path):
    """FOLDPLAN_CORPUS may name a folder of further archives."""
    compare.unpack(compare.MEASURED, tmp_path)
    folders = [tmp_path, *map(Path, filter(None, [os.environ.get("FOLDPLAN_CORPUS")]))]
    archives = [path for folder in folders for path in sorted(folder.glob("*.pt2"))]
    command = [FOLDPLAN.parent / "tests/compare_rules", *archives]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    rows = [line.split("\t") for line in lines]
    differing = [row for row in rows if row[1] not in ("same", "no rule")]
    assert [row for row in differing if tuple(row[:2]) not in UNSETTLED] == []
    read = Counter(found for _, found, where in rows if "_unused_" not in where)
    assert read["same"] > 50 * read["no rule"]
