"""Cuts a failing program down to the lines that it needs in order to fail."""

import re
from dataclasses import replace

from .generate import without_unused

ASSIGNMENT = re.compile(r" *(v\d+) = ")
OPERAND = re.compile(r"\b[vx]\d+\b")


def without_line(program, index):
    """Versions of the program in which an operand of the line stands for its result."""
    line, rest = program.lines[index], program.lines[:index] + program.lines[index + 1 :]
    assignment = ASSIGNMENT.match(line)
    if not assignment:
        yield replace(program, lines=rest)
        return
    result = re.compile(rf"\b{assignment[1]}\b")
    for operand in dict.fromkeys(OPERAND.findall(line[assignment.end() :]) or ["x0"]):
        lines = [result.sub(operand, each) for each in rest]
        yield replace(
            program, lines=lines, outputs=[result.sub(operand, o) for o in program.outputs]
        )


def without_output(program, index):
    if len(program.outputs) > 1:
        yield replace(program, outputs=program.outputs[:index] + program.outputs[index + 1 :])


def tidied(program):
    """Without empty blocks, and members that nothing uses."""

    def depth(line):
        return len(line) - len(line.lstrip())

    lines = []
    for line in reversed(program.lines):
        if not line.endswith(":") or (lines and depth(lines[0]) > depth(line)):
            lines.insert(0, line)
    members = without_unused(program.members, lines + program.outputs)
    return replace(program, lines=lines, members=members)


def shrink(program, fails):
    for part, without in (("outputs", without_output), ("lines", without_line)):
        for index in reversed(range(len(getattr(program, part)))):
            if index < len(getattr(program, part)) and not getattr(program, part)[index].endswith(
                ":"
            ):
                program = next(filter(fails, map(tidied, without(program, index))), program)
    return program
