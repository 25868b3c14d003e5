import os

import onnx
import pytest
from support.command import ROOT
from support.files import linear
from support.shipping import imported, make, python_package


@pytest.fixture
def folder(tmp_path):
    onnx.save(linear(), tmp_path / "in.onnx")
    return tmp_path


@pytest.fixture(scope="session")
def with_package(tmp_path_factory):
    return python_package(tmp_path_factory.mktemp("site"))


@pytest.fixture
def foldplan(with_package, folder, monkeypatch):
    monkeypatch.syspath_prepend(with_package["PYTHONPATH"])
    monkeypatch.chdir(folder)
    return imported(with_package)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Given as a relative path, which pkg-config must not pass on."""
    prefix = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={os.path.relpath(prefix, ROOT)}")
    return prefix
