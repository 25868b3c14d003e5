import sys

import pytest
from support.shipping import imported, python_package


@pytest.fixture(scope="session")
def foldplan(tmp_path_factory):
    environment = python_package(tmp_path_factory.mktemp("site"))
    sys.path.insert(0, str(environment["PYTHONPATH"]))
    return imported(environment)
