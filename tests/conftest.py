import contextlib
import json
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import jlayer_py
from jlayer_py.compiler import passes
from jlayer_py.compiler.runtime import pool
from tests.compiler.support import eager_threads

ROOT = Path(__file__).parent.parent

os.environ["MPLBACKEND"] = "Agg"
passes.VERIFY = True

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_configure(config):
    """Give the run, its workers and their subprocesses one fresh cache, unless the caller chose one."""
    if "JLAYER_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="jlayer-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["JLAYER_CACHE_DIR"] = folder.name


@pytest.fixture(params=["compiled", "interpreted"])
def engine(request):
    """Run the test once on each engine. Falling back is an error, by the warning filter in pyproject.toml."""
    with jlayer_py.interpreted() if request.param == "interpreted" else contextlib.nullcontext():
        yield request.param


@pytest.fixture(scope="session")
def reference():
    """Load the cases that JLayer recorded, as in reference("life")."""
    return lambda name: json.loads((ROOT / "tests" / "data" / f"{name}.json").read_text())


@pytest.fixture
def four_cores(monkeypatch):
    """Share every call among four threads. Gives a function that counts the calls shared so far."""
    monkeypatch.setattr(pool, "cores", lambda: 4)
    jlayer_py.set_num_threads(None)
    with eager_threads() as shared:
        yield shared
    monkeypatch.undo()
    jlayer_py.set_num_threads(None)
