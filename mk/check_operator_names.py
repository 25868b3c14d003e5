"""Checks that C names an operator only where that is its business. All other code goes by kinds.

The names are those in docs/operators.md, which a test holds to the operator table.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from check_includes import sources

MAY_NAME = ("ops/", "io/", "passes/onnx/", "passes/aten/", "planner/runtimes/")
# These spell other things as ONNX spells operators: SymPy's functions, and the title of a pass.
HOMONYMS = {"ir/dim_text.c": {"Add", "Mul", "Min", "Max"}, "passes/pipeline.c": {"Gemm"}}
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|'(?:\\.|[^'])*'|"(?:\\.|[^"])*\"""", re.S)
READS_A_NAME = re.compile(r"->type\b(?!\.)|op->name|node_is\(|is_operator\(")


def operator_names() -> set[str]:
    listing = Path("docs/operators.md").read_text().split("\n## ", 1)[1]
    return set(re.findall(r"`(\w+)[\w.]*`", listing))


def offences(path: Path, names: set[str]) -> Iterator[str]:
    text = path.read_text()
    for match in COMMENT_OR_LITERAL.finditer(text):
        literal = re.fullmatch(r'"(?:aten\.)?((\w+)(?:\.\w+)?)"', match[0])
        if not literal or literal[2] not in names:
            continue
        # A plain word, such as "split" or "max", counts only where a node's name is read.
        statement = text[text.rfind(";", 0, match.start()) + 1 : text.find(";", match.end())]
        if not re.fullmatch(r"[a-z0-9]+", literal[1]) or READS_A_NAME.search(statement):
            number = text.count("\n", 0, match.start()) + 1
            yield f"{path}:{number}: {match[0]} is an operator; go by its kind (ops/kinds/kind.h)"


def main() -> int:
    names = operator_names()
    found = [
        offence
        for path in sources()
        if not str(path).startswith(MAY_NAME)
        for offence in offences(path, names - HOMONYMS.get(str(path), set()))
    ]
    sys.stdout.writelines(f"{offence}\n" for offence in found)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
