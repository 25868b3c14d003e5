import pytest
from support import pictures
from support.browser import CHROMIUM, Browser


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    """The path and contents of a plan that fits in one piece."""
    folder = tmp_path_factory.mktemp("whole")
    return pictures.saved_plan(folder, pictures.tower(), "--device-budget", "8GiB")


@pytest.fixture(scope="session")
def cut(tmp_path_factory):
    """The same for one that needs partitions, under a budget that half its weights would fill."""
    folder, model = tmp_path_factory.mktemp("cut"), pictures.tower(rows=8, width=128)
    _, plan = pictures.saved_plan(folder, model, "--compiler", "none")
    budget = plan["partitions"][0]["device_peak_bytes"] - plan["run"]["weight_bytes"] // 2
    path, plan = pictures.saved_plan(folder, model, "--compiler", "none", "--device-budget", budget)
    assert len(plan["partitions"]) > 1
    return path, plan


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    opened = Browser(tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()
