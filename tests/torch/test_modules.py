"""The modules that a program was exported from: it still unflattens, and tied weights are one."""

import json

import pytest
import torch
from support.command import plan, run
from support.exports import FORMS, fold_archive, noise, parameter, save
from torch import nn
from torch.export import unflatten

pytestmark = pytest.mark.filterwarnings("ignore:Attempted to insert a get_attr")
both_forms = pytest.mark.parametrize("form", FORMS)
WIDTH = 64
X = (noise(2, WIDTH, 4),)


class Layer(nn.Module):
    """A fold takes nodes from it, adds some, and gives it new weights."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv1d(WIDTH, WIDTH, 1), nn.BatchNorm1d(WIDTH)
        self.gain, self.idle = parameter(WIDTH, 1), nn.Identity()

    def forward(self, x, shift):
        mask = torch.ones(WIDTH, 1)
        mask[:3] = 0
        return self.norm(self.conv(x)) * self.gain.exp() * mask + self.idle(shift)


class Table(nn.Module):
    def __init__(self):
        super().__init__()
        self.angles = parameter(WIDTH, 1, seed=1)

    def forward(self):
        return self.angles.cos()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.first, self.second = Table(), Layer(), Layer()
        self.bias = parameter(WIDTH, 1, seed=2)

    def forward(self, x):
        table = self.table()
        x = self.second(self.first(x, table), self.bias.tanh())
        return self.first(x, self.bias), table.sin()


def assert_unflattens(program, *inputs):
    torch.testing.assert_close(unflatten(program)(*inputs), program.module()(*inputs))


@both_forms
@pytest.mark.parametrize(
    ("kept", "options"), [((), ("--reorder",)), (("first", "table"), ()), (("second.conv",), ())]
)
def test_a_fold_unflattens(tmp_path, form, kept, options):
    path = save(tmp_path / "model.pt2", Net().eval(), X, form, preserve_module_call_signature=kept)
    folded = fold_archive(path, *options)
    folded.assert_same(X, rtol=1e-4, atol=1e-4)
    assert_unflattens(folded.before, *X)
    assert_unflattens(folded.after, *X)
    if folded.from_ir:
        assert_unflattens(folded.from_ir, *X)


@both_forms
def test_a_kept_signature_names_a_weight_that_nothing_else_needs(tmp_path, form):
    class Scale(nn.Module):
        def forward(self, x, gain):
            return x * gain.exp()

    net = Net()
    net.scale, net.forward = Scale(), lambda x: net.scale(x, net.bias).view(x.shape)
    path = save(tmp_path / "model.pt2", net, X, form, preserve_module_call_signature=("scale",))
    folded = fold_archive(path)
    assert_unflattens(folded.before, *X)
    assert_unflattens(folded.after, *X)


@both_forms
@pytest.mark.parametrize("kept", [(), ("first", "second")], ids=str)
def test_pieces_unflatten(tmp_path, form, kept):
    net = Net().eval()
    net.forward = lambda x: (net.second(net.first(x, net.table()), net.bias), net.bias.sin())
    path = save(tmp_path / "model.pt2", net, X, form, preserve_module_call_signature=kept)
    budgets = ("--host-budget", 6 * WIDTH * WIDTH, "--fold-host-budget", "1GiB")
    run("split", path, "-o", tmp_path / "pieces", "--no-sync", "--compiler", "none", *budgets)
    pieces = json.loads((tmp_path / "pieces" / "manifest.json").read_text())["pieces"]
    assert len(pieces) > 1
    for piece in pieces:
        inputs = [noise(*port["shape"]) for port in piece["inputs"]]
        assert_unflattens(torch.export.load(tmp_path / "pieces" / piece["file"]), *inputs)


class Tied(nn.Module):
    """`spare` has the shapes of the layer that is used twice, and weights of its own."""

    def __init__(self):
        super().__init__()
        self.shared, self.spare = nn.Embedding(100, 8), nn.Linear(8, 8)
        self.embed, self.head = self.shared, nn.Linear(8, 100, bias=False)
        self.layers = nn.ModuleList([nn.TransformerEncoderLayer(8, 2, 8)] * 3)
        self.head.weight = self.shared.weight

    def forward(self, ids):
        x = self.embed(ids)
        for layer in self.layers:
            x = layer(x)
        return self.head(x)


@both_forms
def test_tied_weights_count_once_without_their_bytes(tmp_path, form):
    with torch.device("meta"):
        net, ids = Tied().eval(), torch.zeros(3, 2, dtype=torch.long)
    report = plan(save(tmp_path / "meta.pt2", net, (ids,), form))
    assert report["model"]["weight_bytes"] == sum(p.nbytes for p in net.parameters())
