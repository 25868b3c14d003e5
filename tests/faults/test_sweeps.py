"""Each call of a kind goes wrong in turn, under each command that writes.

FAULT_TURNS caps the turns of one sweep, which are then spread evenly. Under AddressSanitizer every
piece of an arena is an allocation of its own, so a whole sweep has thousands.
"""

import errno
import json
import os
import re
import shutil
import signal

import numpy as np
import onnx
import pytest
from support.archives import Archive, meta
from support.checkpoints import save_peft, save_shards, save_tensors
from support.command import run
from support.faults import (
    ALLOCATIONS,
    FOR_EVER,
    HALVE,
    NAMINGS,
    READS,
    WRITES,
    fault,
    finish,
    restore,
    start,
)
from support.files import contents, linear, save_external
from support.graphs import F32, graph, model, node, noise, value
from support.pieces import layers, room
from support.weightless import TWO_LAYERS, showing, two_layers

MOST_TURNS = int(os.environ.get("FAULT_TURNS", 150))
SYSTEM_CALLS = f"{READS},{WRITES},{NAMINGS}"


def fold_over_an_earlier_output(folder):
    save_external(linear(seed=1), folder / "m.onnx")
    save_external(linear(seed=2), folder / "out.onnx")
    return "fold m.onnx -o out.onnx"


def fold_in_place(folder):
    save_external(linear(seed=1), folder / "out.onnx")
    return "fold out.onnx -o out.onnx"


def fold_over_a_model_that_shares_its_data(folder):
    shutil.copy(save_external(linear(seed=1), folder / "out.onnx"), folder / "m.onnx")
    return "fold m.onnx -o out.onnx"


def fold_with_a_spill(folder):
    nodes = [node("Transpose", "w", "a"), node("Reshape", "a shape", "b")]
    nodes += [node("Transpose", "b", "c"), node("Add", "x c", "y")]
    x, y = value("x", F32, 1), value("y", F32, 70, 60)
    body = graph(nodes, [x], [y], w=noise(100, 42), shape=np.array([60, 70]))
    onnx.save(model(body), folder / "m.onnx")
    return "fold m.onnx -o out.onnx --tile-size 16KiB"


def fold_an_archive(folder):
    archive = Archive()
    archive.weight("w", noise(40, 60))
    archive.weight("b", noise(40, 60, seed=1))
    archive.input("x", (40, 60))
    archive.call("twice", "mul.Tensor", meta((40, 60)), self="w", other=2.0)
    archive.call("sum", "add.Tensor", meta((40, 60)), self="x", other="twice")
    archive.call("y", "add.Tensor", meta((40, 60)), self="sum", other="b")
    archive.output("y")
    archive.save(folder / "m.pt2", deflate=lambda name: name.endswith(".json"))
    (folder / "out.pt2").write_text("an earlier output")
    return "fold m.pt2 -o out.pt2"


def bind_shards(folder):
    onnx.save(two_layers(), folder / "m.onnx")
    save_shards(folder / "saved", TWO_LAYERS)
    (folder / "saved" / "config.json").write_text("{}")
    (folder / "out.onnx").write_text("an earlier output")
    return "fold m.onnx -o out.onnx --weights saved"


def plan_with_an_adapter(folder):
    """It computes no product, as BLIS aborts if it gets no memory."""
    weights = {"layers.1.fc.weight": noise(32, 32)}
    onnx.save(showing(weights), folder / "m.onnx")
    save_tensors(folder / "saved", weights)
    factors = {"layers.1.fc.lora_A.weight": noise(2, 32), "layers.1.fc.lora_B.weight": noise(32, 2)}
    save_peft(folder / "lora", factors, r=2, alpha_pattern={r"\d\.fc": 3})
    return "plan m.onnx --weights saved --adapter lora --no-fold --buffers out.csv"


def split_over_an_earlier_split(folder):
    """Two pieces, each with a data file, take the place of three."""
    command = " ".join(map(str, ("split m.onnx -o out", *room(1))))
    for count in (3, 2):
        path = layers(folder, count)
        save_external(onnx.load(path), path.rename(folder / "m.onnx"), f"{count}.data")
        if count == 3:
            run(*command.split(), cwd=folder)
    return command


def plan_with_hints(folder):
    onnx.save(linear(size=2), folder / "m.onnx")
    (folder / "hints.json").write_text('{"operators": {"Gemm": {"workspace_bytes": "8 * in0[0]"}}}')
    return "plan m.onnx --hints hints.json --buffers out.csv"


def plan_as_json(folder):
    onnx.save(linear(size=2), folder / "m.onnx")
    (folder / "out.json").write_text("{}")
    return "plan m.onnx --json out.json"


def render(extension):
    def prepare(folder):
        onnx.save(linear(size=2), folder / "m.onnx")
        run("plan", folder / "m.onnx", "--json", folder / "plan.json")
        (folder / f"out.{extension}").write_text("an earlier picture")
        return f"render plan.json -o out.{extension}"

    return pytest.param(prepare, id=f"render_{extension}")


def pack(folder):
    (folder / "in.csv").write_text("id,lower,upper,size\na,0,2,8\nb,1,3,4\n")
    (folder / "out.csv").write_text("an earlier table")
    return "pack in.csv -o out.csv"


def essence(files):
    """What a reader finds: no stray files, no timings, and data wherever it is said to be."""
    found = {}
    for name, data in files.items():
        if re.search(r"(^|/)\.|\.data$|/piece-", name):
            continue
        if name == "out.json":
            data = json.loads(data) | {"phases": None}
        elif name in ("m.onnx", "out.onnx"):
            locations = set(re.findall(rb"out\.onnx[.\d]*data", data))
            data = (data, [files.get(location.decode()) for location in locations])
        elif name == "out/manifest.json":
            pieces = [f"out/{piece['file']}" for piece in json.loads(data)["pieces"]]
            data = (data, [(files.get(piece), files.get(f"{piece}.data")) for piece in pieces])
        found[name] = data
    return found


class Sweep:
    def __init__(self, folder, prepare):
        self.folder = folder
        self.arguments = prepare(folder).split()
        self.old = contents(folder)
        assert self.run().status == 0
        self.new = self.files
        assert essence(self.new) != essence(self.old)

    def run(self, *faults):
        outcome = finish(start(self.arguments, *faults, cwd=self.folder))
        self.files = contents(self.folder)
        self.left = sorted(str(path) for path in self.folder.rglob(".*"))
        if self.files != self.old or self.left:
            restore(self.folder, self.old)
        return outcome

    def each(self, calls, effect, lasting=False, most=MOST_TURNS):
        count = self.run(fault(calls, effect, FOR_EVER)).calls
        assert count > 0
        for turn in range(1, count + 1, -(-count // most)):
            rule = fault(calls, effect, turn, FOR_EVER if lasting else turn)
            print(f"FAULTS='{rule}'")
            yield self.run(rule)

    def check_failures(self, outcomes, cause):
        """Some calls can be done without. Otherwise there is one line, and nothing has changed."""
        failures = 0
        for outcome in outcomes:
            if outcome.lines and outcome.lines[0].endswith("so the report has no graph"):
                del outcome.lines[0]
                if outcome.status == 0:
                    assert self.files["out.html"].endswith(self.new["out.html"][-100:])
                    continue
            if outcome.status == 0:
                assert essence(self.files) == essence(self.new)
                continue
            failures += 1
            assert outcome.status == 1, outcome.lines
            assert len(outcome.lines) == 1 and re.search(cause, outcome.lines[0]), outcome.lines
            assert self.files == self.old and not self.left
        assert failures > 0


@pytest.fixture(
    params=[
        fold_over_an_earlier_output,
        fold_in_place,
        fold_over_a_model_that_shares_its_data,
        fold_with_a_spill,
        fold_an_archive,
        bind_shards,
        plan_with_an_adapter,
        split_over_an_earlier_split,
        plan_with_hints,
        plan_as_json,
        render("txt"),
        render("dot"),
        render("html"),
        pack,
    ]
)
def sweep(request, tmp_path):
    return Sweep(tmp_path, request.param)


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from_then_on"])
def test_each_allocation_fails(sweep, lasting):
    sweep.check_failures(sweep.each(ALLOCATIONS, errno.ENOMEM, lasting), "memory|thread")


def test_each_system_call_fails(sweep):
    sweep.check_failures(sweep.each(SYSTEM_CALLS, errno.EIO), "Input/output error")


def test_the_disk_fills_up_at_each_point(sweep):
    sweep.check_failures(sweep.each(WRITES, errno.ENOSPC, lasting=True), "No space left")


def test_short_and_interrupted_transfers_change_nothing(sweep):
    transfers = "pread,pwrite,copy_file_range"
    for rules in (
        [fault(transfers, HALVE)],
        [fault(call, errno.EINTR, 1, 2) for call in transfers.split(",")],
    ):
        assert sweep.run(*rules).status == 0
        assert essence(sweep.files) == essence(sweep.new)


def test_a_kill_at_each_point_leaves_the_old_output_or_the_new(sweep):
    for outcome in sweep.each(f"{WRITES},{NAMINGS}", -signal.SIGKILL):
        assert outcome.status == -signal.SIGKILL
        assert essence(sweep.files) in (essence(sweep.old), essence(sweep.new))


def test_ctrl_c_at_each_point_leaves_nothing_behind(sweep):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    for outcome in sweep.each(SYSTEM_CALLS, -signal.SIGINT):
        assert outcome.status == -signal.SIGINT
        assert not sweep.left and sweep.files.keys() in (sweep.old.keys(), sweep.new.keys())
        assert essence(sweep.files) in (essence(sweep.old), essence(sweep.new))
