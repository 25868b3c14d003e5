"""The manual's Python that needs PyTorch works as written. tests/packaging runs the rest."""

import sys
from types import SimpleNamespace

import pytest
import torch
from support.checkpoints import save_peft
from support.exports import noise, save
from support.manual import GUIDES, PAGES, blocks

WORDS, WIDTH = 22000, 8


class LanguageModel(torch.nn.Module):
    """Stands in for a download, and is called as the models of transformers are."""

    def __init__(self, name):
        super().__init__()
        self.words, self.head = torch.nn.Embedding(WORDS, WIDTH), torch.nn.Linear(WIDTH, WIDTH)

    def forward(self, input_ids, use_cache=True, return_dict=True):
        logits = self.head(self.words(input_ids))
        return SimpleNamespace(logits=logits) if return_dict else (logits,)


@pytest.fixture
def execute(foldplan, tmp_path, monkeypatch):
    models = SimpleNamespace(from_pretrained=LanguageModel)
    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace(AutoModelForCausalLM=models))
    monkeypatch.chdir(tmp_path)

    def execute(code):
        exec("".join(code), names := {"__name__": "manual"})
        return names

    return execute


def test_the_reference(execute, tmp_path):
    save(tmp_path / "model.pt2", torch.nn.Linear(64, 64), (noise(8, 64),))
    for page in PAGES:
        if page.parent != GUIDES:
            execute(block for block in blocks(page, "python") if "torch" in block)


def test_from_a_checkpoint(execute, tmp_path):
    down, up = noise(2, WIDTH), noise(WIDTH, 2)
    adapter = {"head.lora_A.weight": down, "head.lora_B.weight": up}
    save_peft(tmp_path / "lora", adapter, r=2, lora_alpha=2)
    made = execute(blocks(GUIDES / "from-a-checkpoint.md", "python"))
    model, tokens = made["model"], made["tokens"]
    assert {weight.dtype for weight in made["deployed"].state_dict().values()} == {torch.float16}
    model.model.head.weight.data += up @ down
    tuned = torch.export.load("tuned.pt2").module()
    torch.testing.assert_close(tuned(tokens), model(tokens), rtol=0.02, atol=0.05)
