"""Checks that includes point one way: a folder may use only itself and the layers below it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    ["base"],
    ["ir"],
    ["recipe"],
    ["ops"],
    ["planner", "passes"],
    ["io", "viz", "exec"],
    ["driver"],
    ["api"],
    ["cli"],
]
LEVEL = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}
INCLUDE = re.compile(r'\s*#\s*include\s+"((\w+|\.\.)/[^"]*)"')


def offences(path: Path) -> Iterator[str]:
    own = path.parts[0]
    for number, line in enumerate(path.read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        if match and match[2] != own and LEVEL.get(match[2], len(LAYERS)) >= LEVEL[own]:
            yield f"{path}:{number}: {own}/ must not include {match[1]}"
        elif match and own == "cli" and match[2] != own and match[1] != "api/foldplan.h":
            yield f"{path}:{number}: the command may use only the public header"


def sources() -> list[Path]:
    suffixes = {".c", ".h", ".cu", ".def"}
    return sorted(p for folder in LEVEL for p in Path(folder).rglob("*") if p.suffix in suffixes)


def main() -> int:
    found = [offence for path in sources() for offence in offences(path)]
    sys.stdout.writelines(f"{offence}\n" for offence in found)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
