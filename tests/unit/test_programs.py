"""Runs each cmocka program that `make test` has built from this folder."""

import subprocess
from pathlib import Path

import pytest
from support.command import FOLDPLAN, ROOT


@pytest.mark.parametrize("name", sorted(p.stem for p in Path(__file__).parent.glob("test_*.c")))
def test_program(name):
    program = FOLDPLAN.parent / "tests" / name
    done = subprocess.run(
        [program], cwd=ROOT, capture_output=True, text=True, errors="replace", timeout=600
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
