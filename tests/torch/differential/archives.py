"""Saves and loads archives with PyTorch, as cheaply as it can be done."""

import hashlib
import shutil
import typing
from contextlib import contextmanager
from unittest.mock import patch
from zipfile import ZipFile

import sympy
import torch
from torch._export.serde import serialize


def remembering(function, kind):
    """`function`, run only once for each first argument of the type `kind`."""
    results = {}

    def remembered(first, *args, **options):
        if not isinstance(first, kind):
            return function(first, *args, **options)
        if first not in results:
            results[first] = function(first, *args, **options)
        return results[first]

    return remembered


TYPE_HINTS = remembering(typing.get_type_hints, type)
SYMPIFY = remembering(sympy.sympify, str)


@contextmanager
def shortcuts():
    """Half of a load goes on parsing the same annotations and sizes again and again, and half of a
    save on a canonical copy of the graph that is thrown away."""
    with (
        patch.object(typing, "get_type_hints", TYPE_HINTS),
        patch.object(sympy, "sympify", SYMPIFY),
        patch.object(serialize, "canonicalize", lambda program, *_: program),
    ):
        yield


def load(path):
    with shortcuts():
        return torch.export.load(path)


def save(program, path, cache=None):
    """Exports the program, unless the folder `cache` has its archive from an earlier run."""
    key = hashlib.sha256(f"{torch.__version__}\n{program.source}".encode()).hexdigest()
    cached = cache and cache / f"{key[:20]}.pt2"
    if cached and cached.exists():
        shutil.copyfile(cached, path)
        return
    exported = program.export()
    with shortcuts():
        torch.export.save(exported, path)
    if cached:
        cache.mkdir(parents=True, exist_ok=True)
        shutil.move(shutil.copyfile(path, cached.with_suffix(".part")), cached)


def contradicts_itself(path):
    """Decomposing `buffer.copy_(x)` drops the copy even where it broadcasts. The archive then
    records shapes that its own nodes do not give."""
    program = load(path)
    buffers = dict(program.named_buffers())
    updates = program.graph_signature.buffers_to_mutate
    nodes = [node for node in program.graph.nodes if node.name in updates]
    return any(node.meta["val"].shape != buffers[updates[node.name]].shape for node in nodes)


def contents(path):
    """The entries, without the name of their top folder."""
    with ZipFile(path) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
