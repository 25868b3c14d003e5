"""Folds, reorders and splits a program, and has PyTorch judge each result."""

import json
import random
from collections import Counter
from dataclasses import dataclass, field, replace

import foldplan
import torch
from support.command import FOLDPLAN, FORCED, run

from . import archives, judge
from .generate import generate

OVER_BUDGET = 3
OPTIONS = [[]] * 6 + [["--exact"], ["--max-growth", "0"]]
SPLIT = ["--fold-host-budget", "1GiB", "--compiler", "none"]


@dataclass(frozen=True)
class Trial:
    """How a program is to be treated."""

    options: list[str]
    sizes: list[int]  # of the inputs in each call
    unflattens: bool
    share: float  # of the weights, for which a piece has room
    tolerance: float = judge.TOLERANCE


@dataclass
class Outcome:
    counts: Counter = field(default_factory=Counter)
    differences: dict[str, str] = field(default_factory=dict)  # by command


class Failure(Exception):
    """foldplan gave no result."""


def frozen(trial, program, size):
    shapes = [f"--shape={x}={'x'.join(map(str, program.shape(x, size)))}" for x in program.shapes]
    return replace(trial, options=[*trial.options, "--freeze-shapes", *shapes], sizes=[size] * 3)


def draw(seed, is_half=False):
    rng = random.Random(seed)
    program = generate(rng)
    trial = Trial(rng.choice(OPTIONS), [0, 0, 1], rng.random() < 0.15, rng.uniform(0.5, 0.95))
    if program.is_dynamic and rng.random() < 0.3:
        trial = frozen(trial, program, rng.randrange(2))
    if is_half:
        options = [*trial.options, "--half", "float16"]
        trial = replace(trial, options=options, tolerance=judge.HALF_TOLERANCE)
    return program, trial


def as_module(path):
    module = archives.load(path).module()
    return module, [module]


def unflattened(path):
    module = torch.export.unflatten(archives.load(path))
    return module, [module]


def chained(folder):
    """Whatever the plan says, two pieces in three take turns in the slots."""
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["stream"] = {"slots": 2, "slot_bytes": 2**30, "staging_bytes": 512, "pinned_bytes": 0}
    for i, piece in enumerate(manifest["pieces"]):
        piece["resident"] = i % 3 == 2
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with archives.shortcuts():
        pieces = foldplan.load(folder)
    return pieces, [pieces]


class Comparison:
    def __init__(self, program, trial, folder):
        self.program, self.trial, self.folder = program, trial, folder
        self.source = folder / "in.pt2"
        self.calls = judge.record(program.module(), program, trial.sizes)
        self.outcome = Outcome()

    def foldplan(self, command, output, *options, program=FOLDPLAN):
        """The plan, or None if the budget is refused."""
        options = ["--no-sync", "--device", "cpu", "--json", "-", *self.trial.options, *options]
        done = run(command, self.source, "-o", output, *options, status=None, program=program)
        if done.returncode == OVER_BUDGET and command == "split":
            return None
        if done.returncode:
            raise Failure(f"{command} exits with {done.returncode}: {done.stderr.strip()}")
        return json.loads(done.stdout)

    def difference(self, opener, path, calls):
        try:
            return judge.difference(*opener(path), self.program, calls, self.trial.tolerance)
        except Exception as error:
            return f"{type(error).__name__}: {error.__cause__ or error}"

    def calls_of_archive(self, opener):
        try:
            original, _ = opener(self.source)
        except Exception:  # PyTorch does not load or unflatten all that it saves
            return []
        return judge.record(original, self.program, self.trial.sizes)

    def check(self, command, opener, path):
        """The Python module is the cheaper judge. Where a result departs from it, the archive has
        the last word, since export and save do not keep every program's meaning."""
        if not self.difference(opener, path, self.calls):
            return
        calls = self.calls_of_archive(unflattened if opener is unflattened else as_module)
        if not calls or archives.contradicts_itself(self.source):
            return
        if problem := self.difference(opener, path, calls):
            self.outcome.differences[" ".join([command, *self.trial.options])] = problem

    def fold(self):
        folded, reordered = self.folder / "folded.pt2", self.folder / "reordered.pt2"
        plan = self.foldplan("fold", folded)
        self.outcome.counts["simplified"] += (
            plan["fold"]["nodes_after"] < plan["model"]["node_count"]
        )
        self.check("fold", as_module, folded)
        if self.trial.unflattens:
            self.check("unflatten after fold", unflattened, folded)
        self.foldplan("fold", reordered, "--reorder")
        if archives.contents(reordered) != archives.contents(folded):
            self.outcome.counts["reordered"] += 1
            self.check("fold --reorder", as_module, reordered)
        chunked = self.folder / "chunked.pt2"
        if self.foldplan("fold", chunked, "--chunk", program=FORCED)["fold"]["chunks"]:
            self.outcome.counts["chunked"] += 1
            self.check("fold --chunk", as_module, chunked)
            if self.trial.unflattens:
                self.check("unflatten after fold --chunk", unflattened, chunked)
        return plan

    def split(self, weight_bytes):
        """Tries larger budgets until one allows a cut."""
        pieces = self.folder / "pieces"
        for budget in (int(weight_bytes * self.trial.share), weight_bytes - 1):
            plan = self.foldplan("split", pieces, *SPLIT, "--host-budget", max(budget, 1))
            if plan and len(plan["partitions"]) > 1:
                self.outcome.counts["cut"] += 1
                self.check(f"split --host-budget {budget} {' '.join(SPLIT)}", chained, pieces)
                return


def compare(program, trial, folder, cache=None):
    """Leaves in.pt2, folded.pt2, reordered.pt2, chunked.pt2 and pieces/ in `folder`."""
    comparison = Comparison(program, trial, folder)
    outcome = comparison.outcome
    if not comparison.calls:
        return outcome
    try:
        archives.save(program, comparison.source, cache)
    except Exception:  # PyTorch cannot export everything that it can run
        return outcome
    outcome.counts["programs"] = 1
    try:
        comparison.split(comparison.fold()["run"]["weight_bytes"])
    except Failure as failure:
        if comparison.calls_of_archive(as_module):  # else the sizes may be out of range
            outcome.differences[" ".join(["foldplan", *trial.options])] = str(failure)
    return outcome
