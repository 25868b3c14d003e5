import importlib
import sys

import pytest
from support.shipping import python_package


@pytest.fixture(scope="session")
def foldplan(tmp_path_factory):
    sys.path.insert(0, str(python_package(tmp_path_factory.mktemp("site"))["PYTHONPATH"]))
    return importlib.import_module("foldplan")
