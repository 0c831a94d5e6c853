"""The cores and the memory that a process may use."""

import sys

import psutil
import pytest

from tests.compiler.support import python

THREADS = (
    "import jlayer_py as j; print(j.get_num_threads()); j.set_num_threads(2); print(j.get_num_threads())"
)
MEMORY = "from jlayer_py.storage.memory import memory_limit; print(memory_limit())"


def test_a_worker_that_is_told_to_use_one_thread_does_so_until_told_otherwise():
    four_cores = "import joblib; joblib.cpu_count = lambda: 4; "
    assert python("-c", four_cores + THREADS, OMP_NUM_THREADS=1).split() == ["1", "2"]
    assert python("-c", four_cores + THREADS, OMP_NUM_THREADS="").split() == ["4", "2"]


def test_the_cores_are_those_that_joblib_finds_usable():
    assert python("-c", THREADS, LOKY_MAX_CPU_COUNT=1).split() == ["1", "1"]


def test_the_memory_is_the_machines_or_the_jobs():
    assert 0 < int(python("-c", MEMORY)) <= psutil.virtual_memory().total
    assert int(python("-c", MEMORY, SLURM_MEM_PER_NODE=500)) == 500 * 2**20
    assert int(python("-c", MEMORY, SLURM_MEM_PER_CPU=100, SLURM_CPUS_ON_NODE=3)) == 300 * 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="psutil reads resource limits on Linux")
def test_a_resource_limit_counts():
    limit = "import resource; resource.setrlimit(resource.RLIMIT_RSS, (10**9, 10**9)); "
    assert int(python("-c", limit + MEMORY)) == 10**9
