"""The model corpus: real architectures with seeded random weights, exported with nothing folded.

    python -m bench.corpus OUT_DIR [NAME...]

`deep-NODES`, `heavy-GIB` and the single kinds of fold (`transpose-GIB`, `cast-GIB`, `lora-GIB`,
`loras-GIB`, `products-GIB`) need only numpy and onnx. The rest also need torch and onnxscript, and
torchvision, transformers or diffusers. Nothing is downloaded.
"""

OPSET = 18
SEED = 0
