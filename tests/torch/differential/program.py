"""A random program, as Python source that can be read and run alone."""

from dataclasses import dataclass
from textwrap import indent

import torch

from .values import halves

IMPORTS = """\
import torch
from torch import cond, nn, while_loop
from torch._higher_order_ops.map import map as map_rows
from torch.nn import functional as F

from tests.torch.differential.values import filled, halves, variances
"""


def plain_while_loop(goes_on, body, values):
    while goes_on(*values):
        values = body(*values)
    return values


# Outside of export, PyTorch's own versions would compile their bodies first.
PLAIN_CONTROL = {
    "cond": lambda test, yes, no, operands: (yes if test else no)(*operands),
    "while_loop": plain_while_loop,
    "map_rows": lambda body, rows, *rest: torch.stack([body(row, *rest) for row in rows]),
}


def namespace(source=IMPORTS, plain=True):
    names = {"__name__": "random_program"}
    exec(source, names)
    names.update(PLAIN_CONTROL if plain else {})
    return names


@dataclass(frozen=True)
class Program:
    members: list[str]  # the lines of __init__
    lines: list[str]  # of forward
    outputs: list[str]
    shapes: dict[str, list[tuple[int, int]]]  # each input's dimensions, at the two sizes
    decomposed: bool

    @property
    def is_dynamic(self):
        return any(a != b for shape in self.shapes.values() for a, b in shape)

    @property
    def source(self):
        members = ["super().__init__()", *self.members]
        lines = [*self.lines, f"return [{', '.join(self.outputs)}]"]
        sizes = [{name: self.shape(name, size) for name in self.shapes} for size in (0, 1)]
        return "\n".join(
            [
                IMPORTS,
                f"# Exported at {sizes[0]}{', then decomposed' if self.decomposed else ''}.",
                *([f"# Also called at {sizes[1]}."] if self.is_dynamic else []),
                "class Model(nn.Module):",
                "    def __init__(self):",
                indent("\n".join(members), " " * 8),
                "",
                f"    def forward(self, {', '.join(self.shapes)}):",
                indent("\n".join(lines), " " * 8),
            ]
        )

    def shape(self, name, size):
        return tuple(dim[size] for dim in self.shapes[name])

    def inputs(self, size, call=0):
        return tuple(
            halves(*self.shape(name, size), seed=1000 + 10 * call + index)
            for index, name in enumerate(self.shapes)
        )

    def module(self, plain=True):
        return namespace(self.source, plain)["Model"]()

    def export(self):
        dynamic = [
            {axis: torch.export.Dim.AUTO for axis, (a, b) in enumerate(shape) if a != b}
            for shape in self.shapes.values()
        ]
        exported = torch.export.export(
            self.module(plain=False),
            self.inputs(0),
            dynamic_shapes=dynamic if self.is_dynamic else None,
            strict=False,
        )
        return exported.run_decompositions() if self.decomposed else exported
