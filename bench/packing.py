"""python -m bench.packing [FILE.CAPACITY.csv...]: times `foldplan pack`.

Packs MiniMalloc's files at the capacity in their names, and two random sets of 60,000 buffers.
"""

import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.measure import FOLDPLAN

COUNT = 60_000


def write_random(path: Path, longest: int) -> Path:
    rng = random.Random(0)
    rows = ["id,lower,upper,size"]
    for lower in range(COUNT):
        upper = rng.randint(lower + 1, min(lower + longest, COUNT))
        rows.append(f"{lower},{lower},{upper},{rng.randint(1, 4096) * 64}")
    path.write_text("\n".join(rows))
    return path


def pack(table: Path, output: Path, *options: str) -> None:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [str(FOLDPLAN), "pack", str(table), "-o", str(output), *options]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(f"{table.name:18}{seconds:6.2f} s  {done.stdout}", end="", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for table in map(Path, sys.argv[1:]):
            pack(table, folder / "out.csv", "--capacity", table.suffixes[-2][1:])
        for name, longest in ("short", 100), ("long", COUNT):
            pack(write_random(folder / f"{name}.csv", longest), folder / "out.csv")


if __name__ == "__main__":
    main()
