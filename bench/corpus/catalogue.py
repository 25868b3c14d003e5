"""Which files the corpus has, and the names that stand for them."""

import re

# ts.onnx: the TorchScript exporter, weights inline. dynamo.onnx: the dynamo exporter, external
# data. aten.pt2: as torch.export gives it. core.pt2: after run_decompositions().
FORMATS = {
    "resnet50": "ts.onnx dynamo.onnx aten.pt2 core.pt2",
    "mobilenet_v3_small": "ts.onnx core.pt2",
    "vit_b_16": "dynamo.onnx",
    "swin_t": "ts.onnx aten.pt2",
    "bert": "ts.onnx dynamo.onnx core.pt2",
    "gpt2": "dynamo.onnx",
    "llama": "ts.onnx dynamo.onnx aten.pt2",
    "llama_lora": "dynamo.onnx core.pt2",
    "whisper_tiny": "dynamo.onnx",
    "t5_small": "ts.onnx",
    "unet": "ts.onnx core.pt2",
    "vae3d": "dynamo.onnx aten.pt2",
    "qwen_image_narrow": "dynamo.onnx",
    "qwen_image": "aten.pt2 core.pt2",
    "qwen_image_full_meta": "aten.pt2",
}
EXPORTS = {
    f"{name}.{suffix}": name for name, suffixes in FORMATS.items() for suffix in suffixes.split()
}
DEFAULTS = [*EXPORTS, "heavy-1.onnx", "heavy-3.onnx", "deep-10000.onnx", "deep-100000.onnx"]
SYNTHETIC = re.compile(r"(heavy|deep|transpose|cast|loras?|products)-(\d+(?:\.\d+)?)(?:\.onnx)?")


def expand(name: str) -> list[str]:
    """The files that a command-line name stands for: `bert` is every format of BERT."""
    if match := SYNTHETIC.fullmatch(name):
        return [f"{match[1]}-{match[2]}.onnx"] if float(match[2]) > 0 else []
    return [file for file in EXPORTS if f"{file}.".startswith(f"{name}.")]
