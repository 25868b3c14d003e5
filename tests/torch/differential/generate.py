"""The program of a seed."""

import re

from . import effects, patterns
from .builder import Builder, take
from .program import Program


def input_shapes(rng):
    is_dynamic = rng.random() < 0.3

    def dim(sizes, others):
        size = rng.choice(sizes)
        return size, rng.choice(others) if is_dynamic and rng.random() < 0.8 else size

    batch, length = dim([3, 5], [2, 7]), dim([9, 10], [4, 5, 6, 13])
    width, channels = (8, 8), (4, 4)
    layouts = [[batch, width]] * 3 + [[(2, 2), length, width], [batch, channels, length]]
    layouts += [[(2, 2), channels, length], [(1, 1), channels, length, (4, 4)]]
    return {f"x{i}": rng.choice(layouts) for i in range(rng.choice([1, 1, 2]))}


def layer(b, x):
    (patterns.convolution if patterns.is_image(x) and b.chance(0.7) else patterns.linear)(b, x)


def outputs(b):
    """Everything unread, or something computed from it, and a few values that are read as well."""
    names = [name if b.chance(0.7) else f"{name}.float().neg()" for name in b.unread]
    return names + [x.name for x in b.pool if b.chance(0.04)] or [b.pool[-1].name]


def without_unused(members, lines):
    kept = []
    for member in reversed(members):
        name = re.search(r"[a-z]+\d+", member)[0]
        if re.search(rf"self\.{name}\b", "\n".join(lines + kept)):
            kept.insert(0, member)
    return kept


def generate(rng):
    shapes = input_shapes(rng)
    b = Builder(rng, shapes)
    # Layers give split a reason to cut, and large copies give --reorder a reason to reorder.
    steps = [None] * rng.randint(2, 4) + [layer, layer, effects.spread, effects.spread]
    rng.shuffle(steps)
    for function in steps:
        take(b, function)
        if b.chance(0.08):
            take(b, effects.catch_up)
    while b.postponed:
        take(b, effects.catch_up)
    results = outputs(b)
    members = without_unused(b.members, b.lines + results)
    return Program(members, b.lines, results, shapes, decomposed=b.chance(0.15))
