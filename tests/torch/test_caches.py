"""Key-value caches in archives."""

import json

import pytest
import torch
from support.command import run
from support.exports import FORMS, Module, noise, save
from torch.nn.functional import scaled_dot_product_attention as attend


def cache_of(tmp_path, module, inputs, form, *options, dynamic=None):
    save(tmp_path / "m.pt2", module, inputs, form, dynamic)
    return json.loads(run("plan", tmp_path / "m.pt2", "--json=-", *options).stdout)["run"]["cache"]


def by_index(m, x, at):
    """Heads outnumber positions, so only the write tells them apart."""
    m.keys.index_copy_(2, at, x)
    m.values.index_copy_(2, at, x)
    m.calls.add_(1)
    return attend(x, m.keys, m.values)


def by_slice(m, x, at):
    m.keys[:, 3:4] = m.values[:, 3:4] = x.transpose(1, 2)
    scores = x @ m.keys.permute(0, 2, 3, 1)
    return scores.softmax(-1) @ m.values.transpose(1, 2) + at


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("step", "shape"), [(by_index, (3, 8, 6, 4)), (by_slice, (3, 6, 8, 4))])
def test_buffers_that_attention_reads(tmp_path, form, step, shape):
    keys = torch.zeros(shape)
    module = Module(step, keys=keys, values=keys.clone(), calls=torch.zeros(2, 2, 2))
    cache = cache_of(tmp_path, module, (noise(3, 8, 1, 4), torch.tensor([3])), form)
    assert (cache["bytes"], cache["sequences"], cache["length"]) == (2 * keys.nbytes, 3, 6)
    assert cache["bytes_per_token"] == 2 * keys.nbytes // 18
    assert cache["is_shared"] == (form == "exported")


def test_a_cache_that_is_passed_in_and_returned(tmp_path):
    def step(m, x, past):
        present = torch.cat([past, x], 2)
        return attend(x, present, present), present

    inputs, dynamic = (noise(1, 2, 1, 4), noise(1, 2, 5, 4)), ([], [2])
    options = ("--dim=1:2=99", "--share-cache")
    cache = cache_of(tmp_path, Module(step), inputs, "exported", *options, dynamic=dynamic)
    assert cache["bytes"] == step(None, inputs[0], noise(1, 2, 99, 4))[1].nbytes
    assert not cache["can_share"] and "cat" in cache["obstacle"]
