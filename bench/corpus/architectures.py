"""The networks of the corpus. Each name in the catalogue is a function here."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch


@dataclass
class Model:
    """A network, its sample inputs, and a call that maps those inputs to one tensor."""

    net: torch.nn.Module
    inputs: dict[str, torch.Tensor]
    call: Callable[..., torch.Tensor] = lambda net, *args: net(*args)
    dynamic: dict[str, dict[int, str]] = field(default_factory=dict)


def vision(arch: str) -> Model:
    import torchvision

    return Model(torchvision.models.get_model(arch), {"image": torch.randn(1, 3, 224, 224)})


def text(net: torch.nn.Module, **options: Any) -> Model:
    ids = torch.randint(1000, (2, 128))
    inputs = {"ids": ids, "mask": torch.ones_like(ids)}
    inputs["mask"][1, 100:] = 0
    return Model(
        net,
        inputs,
        lambda net, ids, mask: net(input_ids=ids, attention_mask=mask, **options)[0],
        {name: {0: "batch", 1: "seq"} for name in inputs},
    )


def bert() -> Model:
    from transformers import BertConfig, BertModel

    return text(BertModel(BertConfig(), add_pooling_layer=False))


def gpt2() -> Model:
    from transformers import GPT2Config, GPT2LMHeadModel

    return text(GPT2LMHeadModel(GPT2Config()), use_cache=False)


def llama() -> Model:
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=8192,
        hidden_size=1024,
        intermediate_size=2816,
        num_hidden_layers=4,
        num_attention_heads=16,
        num_key_value_heads=4,
    )
    return text(LlamaForCausalLM(config), use_cache=False)


def llama_lora() -> Model:
    class LoraLinear(torch.nn.Module):
        def __init__(self, base: torch.nn.Linear, rank: int = 16) -> None:
            super().__init__()
            self.weight = base.weight
            self.a = torch.nn.Parameter(torch.randn(rank, base.in_features) * 0.02)
            self.b = torch.nn.Parameter(torch.randn(base.out_features, rank) * 0.02)

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return torch.nn.functional.linear(x, self.weight + self.b @ self.a * 2.0)

    model = llama()
    for name, module in list(model.net.named_modules()):
        if name.endswith("_proj"):
            parent, _, child = name.rpartition(".")
            setattr(model.net.get_submodule(parent), child, LoraLinear(module))
    return model


def whisper_tiny() -> Model:
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    return Model(
        WhisperForConditionalGeneration(WhisperConfig()),
        {"mel": torch.randn(1, 80, 3000), "ids": torch.randint(1000, (1, 32))},
        lambda net, mel, ids: net(input_features=mel, decoder_input_ids=ids, use_cache=False)[0],
    )


def t5_small() -> Model:
    from transformers import T5Config, T5Model

    return Model(
        T5Model(T5Config()),
        {"source": torch.randint(1000, (1, 128)), "target": torch.randint(1000, (1, 32))},
        lambda net, src, tgt: net(input_ids=src, decoder_input_ids=tgt, use_cache=False)[0],
    )


def unet() -> Model:
    from diffusers import UNet2DConditionModel

    net = UNet2DConditionModel(
        block_out_channels=(64, 128, 256, 256), layers_per_block=1, cross_attention_dim=256
    )
    inputs = {
        "latent": torch.randn(1, 4, 32, 32),
        "timestep": torch.tensor([500.0]),
        "context": torch.randn(1, 77, 256),
    }
    return Model(net, inputs, lambda net, *args: net(*args).sample)


def vae3d() -> Model:
    from diffusers import AutoencoderKLQwenImage

    net = AutoencoderKLQwenImage(base_dim=32)
    return Model(
        net, {"latent": torch.randn(1, 16, 2, 16, 16)}, lambda net, z: net.decode(z).sample
    )


def qwen_blocks(layers: int, heads: int, side: int, dtype: str, device: str = "cpu") -> Model:
    from diffusers import QwenImageTransformer2DModel

    kind, tokens = getattr(torch, dtype), 64
    with torch.device(device):
        net = QwenImageTransformer2DModel(num_layers=layers, num_attention_heads=heads).to(kind)
        inputs = {
            "latent": torch.randn(1, side * side, 64, dtype=kind),
            "context": torch.randn(1, tokens, 3584, dtype=kind),
            "timestep": torch.tensor([0.5], dtype=kind),
        }
    options: dict[str, Any] = {"img_shapes": [(1, side, side)]}
    if "txt_seq_lens" in inspect.signature(net.forward).parameters:
        options["txt_seq_lens"] = [tokens]
    return Model(net, inputs, lambda net, x, c, t: net(x, c, timestep=t, **options).sample)


def qwen_image_narrow() -> Model:
    """The ONNX exporter rejects the complex rotary tables, so this variant stores their angles."""
    from diffusers.models.transformers import transformer_qwenimage

    def rotate(x: torch.Tensor, angles: torch.Tensor, **_: Any) -> torch.Tensor:
        even, odd = x.unflatten(-1, (-1, 2)).unbind(-1)
        cos, sin = angles[:, None].cos(), angles[:, None].sin()
        return torch.stack((even * cos - odd * sin, even * sin + odd * cos), -1).flatten(-2)

    transformer_qwenimage.apply_rotary_emb_qwen = rotate
    model = qwen_blocks(2, 4, 16, "float32")
    rotary = model.net.pos_embed
    rotary.pos_freqs, rotary.neg_freqs = rotary.pos_freqs.angle(), rotary.neg_freqs.angle()
    return model


resnet50 = partial(vision, "resnet50")
mobilenet_v3_small = partial(vision, "mobilenet_v3_small")
vit_b_16 = partial(vision, "vit_b_16")
swin_t = partial(vision, "swin_t")
qwen_image = partial(qwen_blocks, 2, 24, 32, "bfloat16")
qwen_image_full_meta = partial(qwen_blocks, 60, 24, 64, "bfloat16", "meta")
