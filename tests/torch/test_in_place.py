"""Constants that a program builds in place fold, unless that could be seen."""

import pytest
import torch
from support.exports import Module, fold_and_compare, noise

X = (noise(8, 32),)


def windows(m, x):
    mask = x.new_zeros(8, 32)
    for count, (rows, columns) in enumerate([(slice(4), slice(-3)), (slice(2, None), 30)]):
        mask[rows, columns] = count + 1
    return x + mask.view(-1).flip(0).view(8, 32)


def sinusoids(m, x):
    table = torch.empty(8, 32)
    table[:, 0::2] = m.w[:, :16].sin()
    table[:, 1::2] = m.w[:, :16].cos()
    return x + table


def scaled_rows(m, x):
    w = m.w.clone()
    before = w.sum(0)
    w[:4] *= 0.5
    w[5] += w[0]
    w[7].zero_()
    return x * w + before


def chain(m, x):
    w = m.w.double()
    w.mul_(3).sub_(m.w.double().exp(), alpha=2).clamp_(-2, 2).triu_(1)
    w.masked_fill_(m.w > 1, 7)
    w[torch.tensor([1, 3])] = -1.0
    return x + w


def in_no_grad(m, x):
    with torch.no_grad():
        w = m.w * 2
        w[1:3] += 1
        return x + w


@pytest.mark.parametrize(
    ("function", "left"),
    [
        (windows, ["add"]),
        (sinusoids, ["add"]),
        (scaled_rows, ["mul", "add"]),
        (chain, ["add"]),
        (in_no_grad, ["wrap_with_set_grad_enabled", "add"]),
    ],
)
def test_a_constant_built_in_place_folds(tmp_path, function, left):
    folded = fold_and_compare(tmp_path, Module(function, w=noise(8, 32)), X)
    assert folded.operators == left, folded.reasons


def seen_through_an_earlier_view(m, x):
    w = m.w * 2
    turned = w.t()
    w[:4] = 1
    return x + turned.t()


def seen_through_the_written_view(m, x):
    w = m.w * 2
    part = w[:4].add_(1)
    w.mul_(3)
    return x[:4] + part, x + w


def written_with_the_input_afterwards(m, x):
    w = m.w * 2
    w[:4, 1] = 1
    w[2:6].mul_(2).add_(x[:4])
    return w + 1


def written_with_the_input_first(m, x):
    w = m.w * 2
    w[0] += x[0]
    w[:2] *= 3
    return w


def the_weight_itself(m, x):
    m.w.float()[1:].mul_(2)
    return x + m.w


def in_mixed_dtypes(m, x):
    w = m.w.bfloat16()
    w.add_(m.w)
    return x + w, w


@pytest.mark.parametrize(
    "function",
    [
        seen_through_an_earlier_view,
        seen_through_the_written_view,
        written_with_the_input_afterwards,
        written_with_the_input_first,
        the_weight_itself,
        in_mixed_dtypes,
    ],
)
def test_writes_that_can_be_seen_keep_their_effect(tmp_path, function):
    fold_and_compare(tmp_path, Module(function, w=noise(8, 32)), X)


def test_a_literal_tensor_may_fold_in_part(tmp_path):
    module = Module(lambda m, x: x * torch.tensor([0.5]))
    folded = fold_and_compare(tmp_path, module, X, "exported", "--keep", "*detach*")
    assert "lift_fresh_copy" not in folded.operators
