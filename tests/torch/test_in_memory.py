"""The Python package with an ExportedProgram: weights stream from where they lie."""

import importlib
import re
from pathlib import Path
from zipfile import ZipFile

import pytest
import torch
from support.exports import Module, noise, parameter
from torch import nn

MIB = 1 << 20
WIDTH = 1024


def figure(file, name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self", file).read_text())[1])


def rise_of(call):
    Path("/proc/self/clear_refs").write_text("5")
    before = figure("status", "VmRSS")
    call()
    return (figure("status", "VmHWM") - before) << 10


def mapped(path, count):
    """Layers over a private mapping, as safetensors makes, at no page's start."""
    noise(count * WIDTH * WIDTH + 3).numpy().tofile(path)
    storage = torch.UntypedStorage.from_file(str(path), False, path.stat().st_size)
    model = nn.Sequential(*(nn.Linear(WIDTH, WIDTH, False, "meta") for _ in range(count)))
    for i, layer in enumerate(model):
        part = storage[12 + i * 4 * MIB : 12 + (i + 1) * 4 * MIB]
        layer.weight = nn.Parameter(torch.empty(0).set_(part).view(WIDTH, WIDTH), False)
    return model, torch.export.export(model, (noise(1, WIDTH),))


def assert_holds(path, model):
    with ZipFile(path) as archive:
        assert archive.testzip() is None
    written = torch.export.load(path).state_dict
    torch.testing.assert_close(dict(written), dict(model.state_dict()), rtol=0, atol=0)


@pytest.mark.measures_memory
def test_mapped_weights_stay_untouched_and_changes_are_seen(foldplan, tmp_path):
    model, program = mapped(tmp_path / "weights", 24)
    foldplan.plan(program)  # loads what PyTorch needs to save a graph
    for layer in model[1:]:
        layer.weight[500, 7] = 42
    model[2].weight.mul_(2)
    model[3].weight[-1, -1] = 7
    output = tmp_path / "out.pt2"
    assert rise_of(lambda: foldplan.fold(program, output, host_budget="24MiB")) < 32 * MIB
    assert_holds(output, model)


def test_a_plan_reads_no_weight(foldplan, tmp_path):
    model, program = mapped(tmp_path / "weights", 2)
    torch.export.save(program, tmp_path / "saved.pt2")
    want = foldplan.plan(tmp_path / "saved.pt2")
    (tmp_path / "weights").write_bytes(b"")  # touching the mapping would now end the process
    got = foldplan.plan(program)
    assert (got["run"], got["model"]["weight_bytes"]) == (want["run"], 8 * MIB)


def test_the_mapped_file_is_spared_and_may_be_replaced(foldplan, tmp_path):
    path = tmp_path / "weights"
    model, program = mapped(path, 1)
    with pytest.raises(foldplan.Error, match="holds weights"):
        foldplan.fold(program, path)
    path.unlink()
    for name in ("weights", "weights (deleted)"):
        (tmp_path / name).write_bytes(bytes(5 * MIB))
    foldplan.fold(program, tmp_path / "out.pt2")
    assert_holds(tmp_path / "out.pt2", model)


def unusual():
    def forward(self, x):
        self.state[0] += 1
        x = (x @ self.w.t() + self.tied[0] + self.columns.sum(1)) * self.plain
        return x + self.half_.float() + self.unsaved + self.row + self.none.sum() + self.count

    w, state = parameter(20, 20), torch.zeros(2, 20)
    model = Module(
        forward, w=w, tied=w, columns=noise(30, 40)[5:25, ::2], state=state, row=state[0]
    )
    model.register_buffer("unsaved", noise(20), persistent=False)
    model.register_buffer("half_", noise(20, seed=1).bfloat16())
    model.register_buffer("none", torch.empty(0))
    model.register_buffer("count", torch.tensor(3))
    model.plain = noise(20, seed=2)
    return model


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_views_ties_and_constants_keep_their_meaning(foldplan, tmp_path, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    x = noise(2, 20).to(device)
    with torch.device(device), pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "randn", lambda shape, generator: torch.rand(shape))
        model = unusual()
    program = torch.export.export(model, (x,))
    held = dict(program.state_dict)
    foldplan.fold(program, tmp_path / "out.pt2")
    assert all(program.state_dict[name] is tensor for name, tensor in held.items())
    assert [path.name for path in tmp_path.iterdir()] == ["out.pt2"]
    folded = torch.export.load(tmp_path / "out.pt2").module()
    for _ in range(2):
        torch.testing.assert_close(folded(x), model(x))


def test_what_cannot_be_addressed_is_read_in_pieces(foldplan, tmp_path, monkeypatch):
    """Tensors on a card take this way."""
    tensors, sizes = importlib.import_module("foldplan._tensors"), []
    read = tensors._read
    monkeypatch.setattr(torch.accelerator, "synchronize", lambda device: None)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.setattr(tensors, "_read", lambda *call: (sizes.append(call[-1]), read(*call)))
    model = nn.Linear(256, 256)
    program = torch.export.export(model, (noise(1, 256),))
    foldplan.fold(program, tmp_path / "out.pt2", tile_size="64KiB")
    assert_holds(tmp_path / "out.pt2", model)
    assert 0 < max(sizes) <= 64 << 10

    monkeypatch.setattr(tensors, "_read", lambda *call: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        foldplan.fold(program, tmp_path / "failed.pt2")
    assert [path.name for path in tmp_path.iterdir()] == ["out.pt2"]


def test_any_piece_of_a_strided_tensor_is_read(foldplan):
    tensors = importlib.import_module("foldplan._tensors")
    x = noise(5, 4, 6)[1:, :, ::2].permute(2, 0, 1)
    want = x.contiguous().view(torch.uint8).flatten()
    for start, size in ((0, 192), (3, 1), (13, 150), (64, 64), (191, 1)):
        got = torch.empty(size, dtype=torch.uint8)
        tensors._read(tensors.element_bytes(x), start, got.data_ptr(), size)
        assert torch.equal(got, want[start : start + size])


@pytest.mark.measures_memory
@pytest.mark.parametrize("optimize", [False, True])
def test_an_onnx_program(foldplan, tmp_path, optimize):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    model, x = mapped(tmp_path / "weights", 24)[0].eval(), noise(1, 2, WIDTH) / 32.0**24
    program = torch.onnx.export(model, (x,), dynamo=True, optimize=optimize, verbose=False)
    model[1].weight[5, 7] = 420
    output = tmp_path / "out.onnx"
    assert rise_of(lambda: foldplan.fold(program, output, host_budget="24MiB")) < 32 * MIB
    session = onnxruntime.InferenceSession(output)
    got = session.run(None, {session.get_inputs()[0].name: x.numpy()})[0]
    torch.testing.assert_close(torch.from_numpy(got), model(x), rtol=0, atol=1e-3)
    torch.testing.assert_close(program(x)[0], model(x), rtol=0, atol=1e-3)
