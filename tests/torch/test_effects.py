"""Writes that are easy to miss keep their effect under fold, --reorder and split."""

import foldplan
import pytest
import torch
from support.command import run
from support.exports import Module, copies, fold_archive, noise, save
from torch.nn import functional as F

WIDTH = 32
X = (noise(16, WIDTH),)
TWO_LAYERS = ("--host-budget", 10 * WIDTH * WIDTH, "--fold-host-budget", "1GiB")


def each(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases.keys())


def stateful(forward, **members):
    """`tail` is another name for most of the storage of `state`."""
    state = noise(WIDTH)
    return Module(forward, state=state, tail=state[1:], variance=torch.ones(WIDTH), **members)


def without_grad(function):
    def block(m, x):
        with torch.no_grad():
            return function(m, x), x * 2

    return lambda m, x: block(m, x)[0]


def without_autocast(function):
    def block(m, x):
        with torch.autocast("cpu", enabled=False):
            return function(m, x)

    return block


def add_row(m, x):
    return m.state.add_(x[0]) * 2


WRITES = {
    "no_grad": without_grad(add_row),
    "autocast": without_autocast(add_row),
    "batch_norm": lambda m, x: F.batch_norm(x, m.state, m.variance, training=True),
    "instance_norm": lambda m, x: F.instance_norm(x.t()[None], m.state, m.variance),
    "foreach": lambda m, x: torch._foreach_add_([m.variance, m.state], [-x[0], -x[1]])[0] * 2,
    "out": lambda m, x: torch.add(x[0], m.state, out=m.state) * 2,
    "alias": lambda m, x: m.state.dequantize().add_(x[0]) * 2,
    "slice": lambda m, x: m.state[:8].add_(x[0, :8]) * 2,
    "shared storage": lambda m, x: m.tail.add_(x[0, 1:]) * 2,
}


@each(WRITES)
def test_a_read_is_not_moved_past_a_write(tmp_path, case):
    def forward(m, x):
        # The peak would be least if `before` were made after the write. `spare` is free to move.
        spare, wide, before = x.repeat(75, 1), x.repeat(25, 1), m.state.repeat(800, 1)
        written = case(m, wide)
        return before.amax(0) + written.amax(), spare.amax()

    folded = fold_archive(save(tmp_path / "model.pt2", stateful(forward), X), "--reorder")
    folded.assert_same(X)
    assert folded.operators[:3] != ["repeat"] * 3


def read_in_a_branch(m, x):
    return torch.cond(x.sum() > 0, lambda: x + m.state, lambda: x - m.state)


READS = {
    "output": lambda m, x: m.state,
    "view as output": lambda m, x: m.state[2:],
    "shared storage as output": lambda m, x: m.tail,
    "no_grad": without_grad(lambda m, x: x + m.state),
    "autocast": without_autocast(lambda m, x: x + m.state),
    "cond": read_in_a_branch,
}


def check_pieces(folder, write, read):
    """Two of three layers fit a piece. The cheapest cut would part the write from the read."""

    def forward(m, x):
        first = x @ m.w0
        written = write(m, first)
        second = ((first + written.amax()) @ m.w1).amax(0, keepdim=True)
        third = second @ m.w2
        return third, read(m, third)

    weights = {f"w{i}": noise(WIDTH, WIDTH, seed=i) / 4 for i in range(3)}
    path, pieces = save(folder / "model.pt2", stateful(forward, **weights), X), folder / "pieces"
    run("split", path, "-o", pieces, "--no-sync", "--compiler", "none", *TWO_LAYERS)
    whole, chain = torch.export.load(path).module(), foldplan.load(pieces)
    assert len(chain.manifest["pieces"]) > 1
    for _ in range(3):
        with torch.no_grad():
            torch.testing.assert_close(chain(*copies(X)), whole(*copies(X)))


@each(READS)
def test_every_kind_of_read_stays_in_the_piece_that_writes(tmp_path, case):
    check_pieces(tmp_path, WRITES["slice"], case)


@each(WRITES)
def test_every_kind_of_write_stays_in_the_piece_that_reads(tmp_path, case):
    check_pieces(tmp_path, case, lambda m, x: x + m.state)


ALIASES = {
    "dequantize": torch.dequantize,
    "contiguous": lambda w: w.contiguous(),
    "type_as": lambda w: w.type_as(w),
    "dropout": lambda w: F.dropout(w, training=False),
    "einsum": lambda w: torch.einsum("i->i", w),
    "sum_to_size": lambda w: w.sum_to_size(WIDTH),
    "atleast_1d": torch.atleast_1d,
    "broadcast_tensors": lambda w: torch.broadcast_tensors(w, w)[0],
    "cartesian_prod": torch.cartesian_prod,
    "conj_physical": torch.conj_physical,
    "to_dense": lambda w: w.to_dense(),
}


@each(ALIASES)
def test_a_write_to_a_result_that_is_its_operand_reaches_the_operand(tmp_path, case):
    def forward(m, x):
        doubled = m.w * 2
        case(doubled).add_(x[0])
        return doubled.neg()

    fold_archive(save(tmp_path / "model.pt2", Module(forward, w=noise(WIDTH)), X)).assert_same(X)
