"""Set-up common to the tests and the docstring examples."""

import os
import sys
from pathlib import Path

import pytest

os.environ["MPLBACKEND"] = "agg"

SHARED = Path(__file__).resolve().parent.parent / "shared"


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not SHARED.is_dir():
        pytest.skip("needs the outside data in ../shared, which is not part of the project")


@pytest.fixture(scope="session")
def shared():
    """The directory of external data, for tests marked ``shared``."""
    return SHARED


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
