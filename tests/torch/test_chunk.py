"""--chunk on archives."""

import pytest
import torch
from support.exports import FORMS, Module, fold_and_compare, noise
from torch import nn

ON_HOST = ["--runtime", "arena"]


@pytest.mark.parametrize("form", FORMS)
def test_attention_takes_every_length(tmp_path, form):
    module = Module(lambda m, x: (x @ x.mT).softmax(-1) @ x)
    dynamic = ({1: torch.export.Dim("length", min=2)},)
    options = [*ON_HOST, "--shape", "0=1x1024x8", "--activation-budget", "2MiB"]
    others = [(noise(1, length, 8),) for length in (2, 3, 301)]
    inputs = (noise(1, 64, 8),)
    made = fold_and_compare(
        tmp_path, module, inputs, form, *options, dynamic=dynamic, others=others
    )
    assert made.plan["fold"]["chunks"][0]["pieces"] > 3


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_decoder_keeps_its_statistics_and_its_strides(tmp_path, layout):
    torch.manual_seed(0)
    net = nn.Sequential(
        nn.GroupNorm(2, 4),
        nn.SiLU(inplace=True),
        nn.Upsample(scale_factor=2),
        nn.Conv2d(4, 32, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.ConvTranspose2d(32, 2, 4, 2, 1),
    ).to(memory_format=layout)
    x = (noise(1, 4, 96, 40) + torch.arange(96.0)[:, None] / 9).to(memory_format=layout)
    options = [*ON_HOST, "--activation-budget", "1200KiB"]
    made = fold_and_compare(
        tmp_path, Module(lambda m, x: m.net(x), net=net), (x,), "exported", *options
    )
    assert made.plan["fold"]["chunks"]
    assert made.after.module()(x).stride() == net(x).stride()
