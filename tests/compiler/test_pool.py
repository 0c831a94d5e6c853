"""The leader and its workers run each unit once, whatever fails or interrupts them."""

import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from jlayer_py import Layer, layer_field, layer_method, layer_program, layer_unit
from jlayer_py.compiler.runtime import shared_state
from jlayer_py.compiler.runtime.pool import pool
from tests.compiler.support import python, script

pytestmark = pytest.mark.usefixtures("four_cores")


@layer_unit
class Worker:
    runs: int = layer_field()
    ix: tuple[int, ...] = layer_field(is_index=True)

    @layer_method
    def count(self):
        self.runs += 1

    @layer_method
    def fail_or_hang(self, failing, steps):
        """Units before the failing one take a while, and those after it never end."""
        done = 0
        while done < steps or self.ix[0] > failing:
            done += 1 if done < steps else 0
        self.runs += 1 // (self.ix[0] - failing)

    @layer_method
    def fail_or_ask_too_much(self, failing, steps):
        if self.ix[0] > failing:
            room = np.zeros(2**39 + self.runs)
            self.runs = room[self.runs] > 0
        self.fail_or_hang(failing, steps)


@layer_program
def count_often(layer, times):
    for _ in range(times):
        layer.count()


@pytest.mark.parametrize("size", [3, 257, 4099])
def test_each_unit_runs_once_in_each_of_many_brief_jobs(four_cores, size):
    count_often(Layer[Worker](300), 1)
    layer = Layer[Worker](size)
    count_often(layer, 20_000)
    assert layer.runs.tolist() == [20_000] * size
    assert size < 256 or four_cores() > 20_000


@pytest.mark.parametrize("failing", [0, 70, 150, 298])
def test_a_failure_stops_later_units_that_would_never_end(failing):
    layer = Layer[Worker](300)
    with pytest.raises(ZeroDivisionError, match=rf"unit \({failing},\)"):
        layer.fail_or_hang(failing, 50_000)
    assert layer.runs.tolist() == [-1] * failing + [0] * (300 - failing)


def test_workers_go_to_sleep_when_there_is_no_work():
    count_often(Layer[Worker](100_000), 100)
    awake = pool.state[shared_state.WORKERS + shared_state.AWAKE :: shared_state.WORKER_WORDS]
    deadline = time.monotonic() + 60
    while awake.any() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not awake.any()


def test_running_out_of_memory_is_a_failure_of_its_unit():
    layer = Layer[Worker](300)
    with pytest.raises(ZeroDivisionError, match=r"unit \(10,\)"):
        layer.fail_or_ask_too_much(10, 5_000_000)
    assert layer.runs.tolist() == [-1] * 10 + [0] * 290
    with pytest.raises(MemoryError, match=r"unit \(0,\)"):
        layer.fail_or_ask_too_much(-1, 1)


def test_the_failure_of_a_signal_handlers_own_call_comes_through():
    inner, outer = Layer[Worker](1000), Layer[Worker](300)
    inner.fail_or_hang(1000, 1)
    previous = signal.signal(signal.SIGTERM, lambda *_: inner.fail_or_hang(900, 1))
    try:
        with pytest.raises(ZeroDivisionError, match=r"unit \(900,\)"):
            threading.Timer(0.1, signal.raise_signal, [signal.SIGTERM]).start()
            outer.fail_or_hang(-1, 1)
    finally:
        signal.signal(signal.SIGTERM, previous)


SCRIPTS = {
    "exiting while a daemon thread is in a call": """
        layer.fail_or_hang(len(layer.runs), 1)
        threading.Thread(target=layer.fail_or_hang, args=(-1, 1), daemon=True).start()
        time.sleep(0.1)
    """,
    "interrupts while workers are being woken": """
        def interrupt(signum, frame):
            if frame.f_globals["__name__"] != "__main__":
                raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, interrupt)
        for round in range(1000):
            time.sleep(0.0003)
            signal.setitimer(signal.ITIMER_REAL, 1e-6 * (1 + round % 80))
            try:
                layer.count()
            except KeyboardInterrupt:
                pass
            signal.setitimer(signal.ITIMER_REAL, 0)
        layer.runs = 0
        layer.count()
        assert (layer.runs == 1).all()
    """,
    "a stencil on a thread with a small stack": """
        from examples.life import Life

        boards = [Life((200, 200)), Life((100, 100))]
        steps = lambda: [board.step() for board in boards]
        steps()
        threading.stack_size(256 * 1024)
        thread = threading.Thread(target=steps)
        thread.start()
        thread.join()
    """,
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_process_neither_hangs_nor_crashes(tmp_path, name):
    if "setitimer" in SCRIPTS[name] and not hasattr(signal, "setitimer"):
        pytest.skip("Windows has no interval timer")
    start = """
        import signal, threading, time
        from tests.compiler.test_pool import Layer, Worker, count_often

        layer = Layer[Worker](1_000_000)
        count_often(layer, 100)
        for _ in range(3):
            layer.count()
    """
    path = script(tmp_path, f"{start}{SCRIPTS[name]}\n        print('done')")
    assert python(path, PYTHONPATH=Path(__file__).parents[2]) == "done"
