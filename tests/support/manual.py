"""What --help says, and what the manual's pages hold."""

import re
from functools import cache

from support.command import ROOT, run

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])
GUIDES = ROOT / "docs" / "guides"


@cache
def commands():
    return list(dict.fromkeys(re.findall(r"^  foldplan (\w+) ", run("--help").stdout, re.M)))


@cache
def options_of(command):
    """Each option's name, and that of its value or ""."""
    return dict(re.findall(r"^  --([a-z-]+) (\S*)", run(command, "--help").stdout, re.M))


@cache
def all_options():
    return {name: value for command in commands() for name, value in options_of(command).items()}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def python_blocks(page):
    """Those with PyTorch are run by tests/torch."""
    return [block for block in blocks(page, "python") if "torch" not in block]
