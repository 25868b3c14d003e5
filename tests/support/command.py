"""Runs the foldplan command as a user would."""

import json
import os
import subprocess
from pathlib import Path

from support import schema

ROOT = Path(__file__).resolve().parents[2]
FOLDPLAN = Path(os.environ.get("FOLDPLAN", ROOT / "build" / "foldplan"))
FORCED = FOLDPLAN.parent / "tests" / "foldplan-forced"  # its --chunk cuts whatever it can
SANITIZED = "FOLDPLAN_SANITIZED" in os.environ


def run(*args, status=0, timeout=120, program=FOLDPLAN, **options):
    """The finished process. Its exit status must be `status`, unless that is None."""
    done = subprocess.run(
        [str(program), *map(str, args)],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
        **options,
    )
    assert status is None or done.returncode == status, f"exit {done.returncode}: {done.stderr}"
    return done


def plan(model, *options, status=0):
    """The plan JSON of `foldplan plan`."""
    done = run("plan", model, "--json", "-", *options, status=status)
    return schema.check(json.loads(done.stdout))


def fold(model, output, *options):
    """Folds `model` into `output`, and returns the plan JSON."""
    done = run("fold", model, "-o", output, "--no-sync", "--json", "-", *options)
    return schema.check(json.loads(done.stdout))


def peak_of(*args, status=0, **options):
    """The most bytes that the command held, as GNU time counts them."""
    command = ["time", "-f", "%M", FOLDPLAN, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stderr
    return int(done.stderr.split()[-1]) * 1024
