"""Planning a call is safe beside other threads and the garbage collector."""

import gc
import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from jlayer_py.compiler import plan
from jlayer_py.compiler.runtime import cache
from tests.compiler.support import as_method, python, script

# On CPython 3.11.5 to 3.11.7, `ast.parse` raises SystemError if a collection runs Python that parses too, or
# that lets a parsing thread in. Dask gives the collector a callback, and any `__del__` would do as well.
MEDDLED_WITH = """
    import ast, gc
    from jlayer_py import Layer, layer_field, layer_method, layer_unit

    @layer_unit
    class Counter:
        count: int = layer_field()

        @layer_method
        def add(self):
            self.count += 2

    def meddle(phase, info, depth=20):
        return meddle(phase, info, depth - 1) if depth else ast.parse("x")

    layer = Layer[Counter](3)
    gc.callbacks.append(meddle)
    gc.set_threshold(20, 10**6)
    layer.add()
    gc.callbacks.clear()
    print(layer.count.sum())
"""


def test_a_collection_that_runs_python_does_not_break_the_first_call(tmp_path):
    assert python(script(tmp_path, MEDDLED_WITH)) == "6"


def test_threads_make_their_first_calls_at_once():
    barrier = threading.Barrier(4)

    def first_call(step):
        add = as_method(lambda x: x + step)
        barrier.wait()
        return add(1)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(first_call, range(4))) == [1, 2, 3, 4]
    assert gc.isenabled()


def double(x):
    return as_method(lambda x: 2 * x)(x), gc.isenabled()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("hold", [plan.alone, lambda: cache._compiling])
def test_a_process_forked_while_another_thread_plans_or_compiles_can_do_so(hold):
    planning = threading.Event()

    def plan_slowly():
        with hold():
            planning.set()
            time.sleep(0.2)

    threading.Thread(target=plan_slowly).start()
    planning.wait()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(double, [4]).get(timeout=100) == (8, True)


@pytest.mark.parametrize("enabled", [True, False])
def test_the_collector_is_left_as_it_was(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        assert as_method(lambda x: x + 1)(1) == 2
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
