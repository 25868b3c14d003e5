"""The repository's examples and benchmarks, for tests to call."""

import importlib.util

from support.command import ROOT


def script(path):
    """A script, as a module."""
    spec = importlib.util.spec_from_file_location(path.replace("/", "_"), ROOT / path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
