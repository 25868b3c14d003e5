"""A fold of a program makes no weight that is out of range, and expands no quantized one."""

import pytest
import torch
from support.exports import FORMS, Module, fold_and_compare, fold_archive, noise, save
from torch import nn
from torch.nn import functional as F


@pytest.mark.parametrize(
    ("dtype", "size"),
    [(torch.float16, 1e3), (torch.float16, 1e-3), (torch.bfloat16, 1e25), (torch.float32, 1e-25)],
)
def test_batch_norm_stays_where_a_channel_would_leave_the_range(tmp_path, dtype, size):
    module = nn.Sequential(nn.Conv1d(1, 2, 1, bias=False), nn.BatchNorm1d(2)).eval()
    module[0].weight.data[1] = module[1].weight.data[1] = size
    x = torch.full((1, 1, 2), 1 / size, dtype=dtype)
    folded = fold_archive(save(tmp_path / "model.pt2", module.to(dtype), (x,)))
    folded.assert_same((x,), rtol=0, atol=0)
    assert len(folded.operators) == 2


def unpacked(m):
    nibbles = torch.stack([m.pairs & 15, m.pairs >> 4], -1).view(64, 64)
    return (nibbles.float() - 8) * m.s


LAYERS = {
    "promoted": lambda m, x: F.linear(x, m.q * m.s),
    "scale after": lambda m, x: F.linear(x, m.q.to(x.dtype)) * m.s,
    "unpacked": lambda m, x: x @ unpacked(m).t(),
}


@pytest.mark.parametrize(("name", "form"), [*zip(LAYERS, FORMS + FORMS, strict=False)])
def test_integer_weights_stay_small(tmp_path, name, form):
    q = (noise(64, 64) * 30).to(torch.int8)
    module = Module(LAYERS[name], q=q, pairs=q[:, :32].view(torch.uint8).clone(), s=noise(64))
    folded = fold_and_compare(tmp_path, module, (noise(2, 64),), form)
    stored = [*folded.after.state_dict.values(), *folded.after.constants.values()]
    assert max(tensor.nbytes for tensor in stored) <= q.nbytes
    assert "--fold-quantized" in folded.reasons
