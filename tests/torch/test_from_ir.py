"""Each kind of argument, result and subgraph, at two sizes. Under `make test-torch` the archives
are written from the IR alone as well."""

import pytest
import torch
from support.exports import Module, fold_and_compare, noise
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan


def literals(m, x):
    wide = x.to("cpu", torch.float64).clone(memory_format=torch.contiguous_format)
    masked = x.masked_fill(x > 0, float("-inf"))
    return wide, masked, x * (1 + 2j), x.div(2, rounding_mode="floor"), x.new_ones(x.shape[0], 2)


def lists(m, x):
    return x[:, m.w[0].argsort()], torch.stack([x]), *x.max(0), *x.split(2, 1), *x.split(8, 1)


def autocast(m, x):
    with torch.autocast("cpu", torch.bfloat16):
        return x @ m.w.exp()


PROGRAMS = {
    "literals": literals,
    "lists": lists,
    "numbers": lambda m, x: x * x.sum().item() * x.shape[0] ** -0.5 + x.shape[0] // 2,
    "autocast": autocast,
    "cond": lambda m, x: torch.cond(
        x.shape[0] > 4, lambda t: t * t.shape[0], lambda t: t @ m.w, (x,)
    ),
    "map": lambda m, x: map_rows(lambda row, t: (t @ row).sin(), m.w.exp(), x),
    "scan": lambda m, x: scan(lambda total, row: (total + row, total * row), m.w[0].exp(), x),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_is_written_as_it_was_read(tmp_path, name):
    module, others = Module(PROGRAMS[name], w=noise(4, 4)), [(noise(6, 4),)]
    fold_and_compare(tmp_path, module, (noise(3, 4),), dynamic=[[0]], others=others)
