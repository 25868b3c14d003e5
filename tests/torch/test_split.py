"""Pieces of an archive, chained in PyTorch by foldplan.load, against the original."""

import json
from itertools import pairwise
from zipfile import ZipFile

import foldplan
import pytest
import torch
from support.command import plan, run
from support.exports import FORMS, Module, copies, noise, save
from torch import nn
from torch.nn import functional as F

both_forms = pytest.mark.parametrize("form", FORMS)

WIDTH = 64
LAYER = 4 * WIDTH * WIDTH
X = (noise(3, WIDTH),)
# The host holds one square weight and a few rows, and the fold has room of its own.
ONE_LAYER = ("--host-budget", LAYER * 3 // 2, "--fold-host-budget", "1GiB", "--compiler", "none")


def squares(count):
    return {f"w{i}": nn.Parameter(noise(WIDTH, WIDTH, seed=i) / 8) for i in range(count)}


def check(path, *calls, pieces, in_turn=False, is_sized=True):
    """Calls both with each tuple of inputs twice, so that state and written inputs show."""
    folder = path.with_name("pieces")
    run("split", path, "-o", folder, "--no-sync", *ONE_LAYER)
    manifest = json.loads((folder / "manifest.json").read_text())
    assert len(manifest["pieces"]) == pieces
    for piece in manifest["pieces"]:
        alone = plan(folder / piece["file"], *ONE_LAYER, status=None)
        assert len(alone["partitions"]) == 1 and not (is_sized and alone["run"]["unknown"])

    for piece in manifest["pieces"]:
        piece["resident"] = not in_turn
    (folder / "manifest.json").write_text(json.dumps(manifest))
    whole, chain = torch.export.load(path).module(), foldplan.load(folder)
    for inputs in calls * 2:
        ours, theirs = copies(inputs), copies(inputs)
        with torch.no_grad():
            want = whole(*theirs)
        torch.testing.assert_close(chain(*ours), want, rtol=1e-4, atol=1e-4)
        torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    return manifest


@both_forms
def test_skips_tied_weights_and_early_outputs(tmp_path, form):
    def forward(m, x):
        early = F.linear(x, m.w0)
        late = F.linear(F.linear(early, m.w1 * 2), m.w2) + early + x
        return {"late": late @ m.w0, "early": early, "x": x}

    path = save(tmp_path / "model.pt2", Module(forward, **squares(3)), X, form, [[0]])
    manifest = check(path, X, (noise(7, WIDTH),), pieces=4)
    assert isinstance(manifest["pieces"][1]["inputs"][0]["shape"][0], str)


@both_forms
def test_sizes_cross_a_cut(tmp_path, form):
    def forward(m, x):
        batch, length, _ = x.shape
        flat = x.flatten(0, 1) @ m.w0 @ m.w1
        steps = torch.arange(length)[:, None]
        return (flat @ m.w2).view(batch, length, -1) + steps

    inputs = (noise(2, 3, WIDTH),)
    path = save(tmp_path / "model.pt2", Module(forward, **squares(3)), inputs, form, [[0, 1]])
    check(path, inputs, (noise(4, 5, WIDTH),), pieces=3)


SIZED = {
    "strided": lambda m, x: F.conv1d((x @ m.w0).mT, m.kernel, stride=2, groups=WIDTH).mT,
    "pooled": lambda m, x: F.avg_pool2d((x @ m.w0)[None], (3, 1), (2, 1))[0],
    "padded": lambda m, x: F.pad(x @ m.w0, (0, 0, 1, 0)),
    "resized": lambda m, x: F.interpolate((x @ m.w0).mT, scale_factor=0.7).mT,
    "twice the selected": lambda m, x: (x @ m.w0)[x[..., 0] > 0].repeat(2, 1),
}


def sized(name):
    """The size that `name` derives crosses two cuts, as do a number and a real that come of it."""

    def forward(m, x):
        y = SIZED[name](m, x)
        count, scale = x.shape[1] // 2, x.shape[1] ** -0.5
        return (y * count * scale @ m.w1 * scale) @ m.w2 * count * scale

    return Module(forward, kernel=noise(WIDTH, 1, 2), **squares(3))


@pytest.mark.parametrize(("name", "form"), list(zip(SIZED, FORMS * 3, strict=False)))
def test_pieces_take_every_size_that_the_whole_takes(tmp_path, name, form):
    inputs = (noise(2, 7, WIDTH),)
    path = save(tmp_path / "model.pt2", sized(name), inputs, form, [[0, 1]])
    check(
        path,
        *((noise(2 + n % 2, n, WIDTH),) for n in (7, 8, 17, 18)),
        pieces=3,
        is_sized=name in ("strided", "pooled", "padded"),
    )


def test_a_stride_tells_a_piece_no_size(tmp_path):
    def forward(m, x):
        rows = (x @ m.w0).mT.contiguous()
        first, halved = rows[..., :3], F.avg_pool1d(rows, 2)
        return (first.mT @ m.w1).sum() + (halved.mT @ m.w1).sum()

    path = save(
        tmp_path / "model.pt2", Module(forward, **squares(2)), (noise(2, 9, WIDTH),), dynamic=[[1]]
    )
    check(path, (noise(2, 9, WIDTH),), (noise(2, 12, WIDTH),), pieces=2)


def test_a_piece_with_a_size_of_its_own_exports_again(tmp_path):
    path = save(tmp_path / "model.pt2", sized("pooled"), (noise(2, 9, WIDTH),), dynamic=[[0, 1]])
    last = check(path, pieces=3)["pieces"][-1]
    program = torch.export.load(tmp_path / "pieces" / last["file"])
    inputs = [noise(3, 6, WIDTH) if port["shape"] else 13 for port in last["inputs"]]
    want = program.module()(*inputs)
    torch.testing.assert_close(program.run_decompositions().module()(*inputs), want)


def test_a_buffer_is_both_updated_and_returned(tmp_path):
    module = Module(
        lambda m, x: (x @ m.w0 @ m.w1, m.state.fill_(1.5)), state=noise(4), **squares(2)
    )
    check(save(tmp_path / "model.pt2", module, X, "decomposed"), X, pieces=2)


def test_a_piece_has_ranges_for_its_own_sizes_alone(tmp_path):
    inputs = (*X, noise(5, WIDTH))
    module = Module(lambda m, x, y: (x @ m.w0, y @ m.w1), **squares(2))
    path = save(tmp_path / "model.pt2", module, inputs, dynamic=[[0], [0]])
    check(path, inputs, (noise(6, WIDTH), noise(2, WIDTH)), pieces=2)
    with ZipFile(tmp_path / "pieces" / "piece-002.pt2") as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("models/model.json"))
        assert len(json.loads(archive.read(name))["range_constraints"]) == 1


@both_forms
def test_views_cross_a_cut_with_their_strides(tmp_path, form):
    def forward(m, x):
        left, right = (x @ m.w0).t().chunk(2)
        return torch.cat([left, right]).t() @ m.w1 @ m.w2 + right.t().reshape(-1)[:WIDTH]

    check(save(tmp_path / "model.pt2", Module(forward, **squares(3)), X, form), X, pieces=3)


@both_forms
@pytest.mark.parametrize("in_turn", [False, True])
def test_state_and_written_inputs_stay_with_their_writers(tmp_path, form, in_turn):
    def forward(m, x, cache):
        a = x @ m.w0
        m.total.add_(a.sum(0))
        b = (a + m.total).relu_() @ m.w1
        cache[1:].copy_(b[1:])
        return (b + cache) @ m.w2

    inputs = (*X, noise(3, WIDTH, seed=1))
    module = Module(forward, total=torch.zeros(WIDTH), **squares(3))
    check(save(tmp_path / "model.pt2", module, inputs, form), inputs, pieces=3, in_turn=in_turn)


@both_forms
def test_counters_that_are_all_set_first_move_to_their_layers(tmp_path, form):
    """As transformers exports a static cache."""

    def forward(m, x):
        counters = [getattr(m, f"n{i}") for i in range(3)]
        for counter in counters:
            counter.add_(x[0, 0])
        for i, counter in enumerate(counters):
            x = x @ getattr(m, f"w{i}") + counter
            counter.mul_(x[0, 1].tanh())
        return x

    module = Module(forward, **{f"n{i}": torch.ones(()) for i in range(3)}, **squares(3))
    check(save(tmp_path / "model.pt2", module, X, form), X, pieces=3, in_turn=True)


@both_forms
def test_a_branch_takes_its_weights_along(tmp_path, form):
    def forward(m, x):
        a = x @ m.w0
        return torch.cond(x.sum() > 0, lambda t: t @ m.w1, lambda t: t + 1, (a,)) @ m.w2

    path = save(tmp_path / "model.pt2", Module(forward, **squares(3)), X, form)
    check(path, X, (-X[0],), pieces=3)


@both_forms
def test_a_size_that_depends_on_the_data_crosses_a_cut(tmp_path, form):
    def forward(m, x):
        a = x @ m.w0
        return a[a[:, 0] > 0] @ m.w1 @ m.w2

    path = save(tmp_path / "model.pt2", Module(forward, **squares(3)), X, form)
    check(path, X, (-X[0],), pieces=3)


@pytest.mark.parametrize(
    ("host_layers", "settings"),
    [
        (40, "offload_module_to_cpu=True: saves"),
        (25, "offload_module_to_cpu=True and TORCHTRT_ENABLE_BUILDER_MALLOC_TRIM=1"),
        (17, f"enable_resource_partitioning=True, cpu_memory_budget={17 * LAYER}"),
        (6, "on what foldplan split --compiler torch-tensorrt-trim writes"),
    ],
)
def test_the_least_drastic_torch_tensorrt_settings_are_advised(tmp_path, host_layers, settings):
    """The card holds the 8 layers once but not twice; offloaded, they are 5 times on the host."""
    module = nn.Sequential(*(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(8)))
    path = save(tmp_path / "model.pt2", module, X)
    card = plan(path)["compile"]["resident_peak_bytes"] + 4 * LAYER
    budgets = ("--host-budget", host_layers * LAYER, "--fold-host-budget", "1GiB")
    made = plan(path, *budgets, "--device-budget", card, "--device", "cpu")
    (text,) = (item["text"] for item in made["advice"] if item["kind"] == "torch_tensorrt")
    assert settings in text


@pytest.mark.parametrize(
    ("version", "host_layers", "settings"),
    [
        ("2.9", 25, None),
        ("2.14", 25, "MALLOC_TRIM=1"),
        ("2.15", 25, "with offload_module_to_cpu=True: saves"),
        ("2.15", 13, "enable_resource_partitioning=True"),
        ("2.15", 11, None),  # 3 layers are left, and a quarter of that holds none
    ],
)
def test_advice_is_for_the_release(tmp_path, version, host_layers, settings):
    module = nn.Sequential(*(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(8)))
    path = save(tmp_path / "model.pt2", module, X)
    card = plan(path)["compile"]["resident_peak_bytes"] + 4 * LAYER
    budgets = ("--host-budget", host_layers * LAYER, "--fold-host-budget", "1GiB")
    made = plan(path, *budgets, "--device-budget", card, f"--compiler=version={version}")
    texts = [item["text"] for item in made["advice"] if item["kind"] == "torch_tensorrt"]
    assert [settings in text for text in texts] == ([True] if settings else [])


def test_each_piece_has_room_for_its_own_slack(tmp_path):
    """Weights of a few MiB share the allocator's 20 MiB segments differently in each piece."""
    widths = (1024, 1536, 768, 2048, 1280, 896, 1792, 1024, 1408, 640, 2048, 1024)
    module = nn.Sequential(*(nn.Linear(a, b, bias=False) for a, b in pairwise(widths)))
    path, folder = save(tmp_path / "model.pt2", module, (noise(64, 1024),)), tmp_path / "pieces"
    whole = plan(path)["compile"]["resident_peak_bytes"]
    for less in (12, 18, 24):
        card = ("--device-budget", whole - (less << 20), "--compiler", "none", "--device", "cpu")
        run("split", path, "-o", folder, "--no-sync", *card)
        pieces = list(folder.glob("*.pt2"))
        assert len(pieces) > 1 and all(plan(p, *card)["run"]["fits"] for p in pieces), less


def test_literals_are_neither_inputs_nor_outputs(tmp_path):
    def forward(m, x, scale, mask):
        return x @ m.w0 * scale @ m.w1, None, x.shape[0], 5

    inputs = (*X, 3, None)
    dynamic = {"dynamic_shapes": (({0: torch.export.Dim.DYNAMIC}, None, None),)}
    path = save(tmp_path / "model.pt2", Module(forward, **squares(2)), inputs, **dynamic)
    run("split", path, "-o", tmp_path / "pieces", "--no-sync", *ONE_LAYER)
    x = noise(6, WIDTH)
    want, chain = torch.export.load(path).module()(x, 3, None), foldplan.load(tmp_path / "pieces")
    torch.testing.assert_close(chain.run_flat([x]), [want[0], want[2]])
    torch.testing.assert_close(chain(x, 3, None), want)
    with pytest.raises(foldplan.UsageError, match="fixed an argument to 3, not 4"):
        chain(x, 4, None)
