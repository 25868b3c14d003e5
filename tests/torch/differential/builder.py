"""Builds one random program. Each line is run as it is written, at both sizes of the inputs, which
gives the shapes and storages of its results and weeds out what PyTorch does not allow."""

import itertools
import re
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import torch

from .program import namespace
from .values import halves

MAX_ELEMENTS = 1500
MAX_VALUE = 500


class Rejected(Exception):
    """Ends a step. The lines that it has written so far stay."""


def require(condition):
    if not condition:
        raise Rejected


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    samples: list[torch.Tensor]  # its value at each size

    def __str__(self):
        return self.name

    @property
    def rank(self):
        return self.samples[0].ndim

    @property
    def dims(self):
        return list(zip(*(sample.shape for sample in self.samples), strict=True))

    @property
    def sizes(self):
        """None where the size is dynamic."""
        return [a if a == b else None for a, b in self.dims]

    @property
    def shape_source(self):
        sizes = [size or f"{self}.shape[{axis}]" for axis, size in enumerate(self.sizes)]
        return f"[{', '.join(map(str, sizes))}]"

    @property
    def is_expanded(self):
        return 0 in self.samples[0].stride()

    def shares_storage(self, other):
        pairs = zip(self.samples, other.samples, strict=True)
        return any(storage(a) == storage(b) for a, b in pairs)


def storage(tensor):
    return tensor.untyped_storage().data_ptr()


class Builder:
    """Steps take float32 tensors from `pool`, and add their results to it.

    A rewrite may change the last bits of a result that is not exact, and a cast to a narrow type
    would magnify that. So a program has narrow types or inexact operators, never both."""

    def __init__(self, rng, shapes):
        self.rng = rng
        self.is_exact = self.chance(0.6)
        self.numbers = itertools.count()
        self.members, self.lines, self.blocks = [], [], []
        self.scopes = [namespace() | {"self": torch.nn.Module()} for _ in range(2)]
        for name, shape in shapes.items():
            for size, scope in enumerate(self.scopes):
                scope[name] = halves(*(dim[size] for dim in shape), seed=0)
        self.pool = [self.tensor(name) for name in shapes]
        self.weights = []
        self.unread = {}  # what the program must still return, or nothing would show it
        self.postponed = []  # expressions for later lines

    def chance(self, probability):
        return self.rng.random() < probability

    def one_of(self, *choices):
        return self.rng.choice(choices)

    def seed(self):
        return self.rng.randrange(1000)

    def fresh(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def pick(self, wanted=lambda _: True):
        """Mostly the newest tensor, so that steps form the chains that rewrites look for."""
        found = [x for x in self.pool if wanted(x)]
        require(found)
        return found[-1] if self.chance(0.5) else self.rng.choice(found)

    def axis(self, x):
        require(x.rank)
        return self.rng.randrange(-x.rank, x.rank)

    def run(self, line):
        code = compile(line, "<line>", "exec")
        try:
            for scope in self.scopes:
                exec(code, scope)
        except (RuntimeError, IndexError, ValueError) as error:
            raise Rejected from error

    def tensor(self, name):
        return Tensor(name, [eval(name, scope) for scope in self.scopes])

    def append(self, line):
        self.lines.append("    " * len(self.blocks) + line)
        for name in re.findall(r"\bv\d+", line):
            self.unread.pop(name, None)

    def temporary(self, expression):
        """A result that no other step will pick."""
        name = self.fresh("v")
        self.run(f"{name} = {expression}")
        x = self.tensor(name)
        require(x.samples[0].ndim == x.samples[1].ndim <= 5)
        require(all(s.numel() and s.detach().float().abs().max() <= MAX_VALUE for s in x.samples))
        self.append(f"{name} = {expression}")
        self.unread[name] = x
        return x

    def let(self, expression):
        x = self.temporary(expression)
        if x.samples[0].dtype == torch.float32 and x.samples[0].numel() <= MAX_ELEMENTS:
            self.pool.append(x)
        return x

    def write(self, line, *targets):
        """A line that changes `targets`. Something that shares their storage is read afterwards."""
        require(not any(x.is_expanded for x in targets))
        self.run(line)
        self.append(line)
        for target in targets:
            seen = self.rng.choice([target, *filter(target.shares_storage, self.pool)])
            self.unread[seen.name] = seen

    @contextmanager
    def block(self, context):
        start = len(self.lines)
        self.append(f"with {context}:")
        self.blocks.append(context)
        with eval(context, self.scopes[0]), suppress(Rejected):
            yield
        self.blocks.pop()
        if len(self.lines) == start + 1:
            self.lines.pop()

    def declare(self, line):
        with torch.enable_grad():
            self.run(line)
        self.members.append(line)

    def layer(self, constructor, training=False, seed=None):
        name = "self." + self.fresh("layer")
        frozen = ".requires_grad_(False)" if self.chance(0.8) else ""
        layer = f"filled({constructor}, {self.seed() if seed is None else seed})"
        self.declare(f"{name} = {layer}{'' if training else '.eval()'}{frozen}")
        return name

    def member(self, value, kinds=("parameter", "buffer", "buffer", "transient")):
        kind = self.rng.choice(kinds)
        name = self.fresh(kind[0])
        if kind == "parameter":
            self.declare(f"self.{name} = nn.Parameter({value}, {self.chance(0.2)})")
        else:
            persistence = ", persistent=False" if kind == "transient" else ""
            self.declare(f'self.register_buffer("{name}", {value}{persistence})')
        return self.tensor(f"self.{name}")

    def buffer(self, value):
        return self.member(value, ("buffer", "buffer", "transient"))

    def noise(self, *sizes):
        return f"halves({''.join(f'{size}, ' for size in sizes)}seed={self.seed()})"

    def weight(self, *sizes):
        """A parameter or a buffer, often one that is in use already."""
        require(None not in sizes)
        alike = [w for w in self.weights if w.sizes == list(sizes)]
        if alike and self.chance(0.35):
            return self.rng.choice(alike)
        self.weights.append(self.member(self.noise(*sizes)))
        return self.weights[-1]

    def operand(self, x):
        """A tensor that broadcasts to the shape of `x`, and lies elsewhere."""

        def fits(y):
            pairs = zip(reversed(y.dims), reversed(x.dims), strict=False)
            return y.rank <= x.rank and all(a in (b, (1, 1)) for a, b in pairs)

        found = [y for y in self.pool if fits(y) and not y.shares_storage(x)]
        if found and self.chance(0.7):
            return self.rng.choice(found)
        weight = self.weight(*(size or 1 for size in x.sizes[-1:]))
        require(not weight.shares_storage(x))
        return weight


STEPS = []


def step(weight):
    """Registers a way to extend a program from a tensor."""

    def register(function):
        STEPS.extend([function] * weight)
        return function

    return register


def take(b, function=None):
    """Takes the given step, or a random one. Tries again if that writes nothing."""
    start = len(b.lines)
    for _ in range(5):
        with suppress(Rejected):
            (function or b.rng.choice(STEPS))(b, b.pick())
        if len(b.lines) > start:
            return
