"""Checking cases in a process of their own."""

import multiprocessing
import traceback
import warnings

from jlayer_py.compiler import passes
from tests.compiler.support import passes_without
from tests.generated.check import Fault, check

#: Machine code is never unloaded, so a worker is replaced after this many cases.
_CASES_PER_WORKER = 400
_PATIENCE = 60


def _serve(pipe, without):
    passes.VERIFY, passes.in_order = True, passes_without(without)
    warnings.simplefilter("ignore", SyntaxWarning)
    while True:
        try:
            pipe.send((None, check(pipe.recv())))
        except EOFError:
            return
        except Fault as fault:
            pipe.send((fault.kind, str(fault)))
        except Exception as error:
            pipe.send((f"{type(error).__name__} outside the call", traceback.format_exc()))


class Worker:
    """Checks cases in another process, so that a crash or an endless loop is one more kind of fault."""

    def __init__(self, without=""):
        self.process, self.served, self.without = None, 0, without

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.join()
        self.process, self.served = None, 0

    def check(self, case):
        """Return None and the counts, or the kind of fault and its description."""
        if self.served == _CASES_PER_WORKER:
            self.stop()
        if not self.process:
            context = multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            self.process = context.Process(target=_serve, args=[theirs, self.without], daemon=True)
            self.process.start()
            theirs.close()
        self.served += 1
        self.pipe.send(case)
        try:
            if self.pipe.poll(_PATIENCE):
                return self.pipe.recv()
            fault = "hang", f"no answer in {_PATIENCE} s"
        except (EOFError, ConnectionError):
            self.process.join()
            fault = "crash", f"the process ended with status {self.process.exitcode}"
        self.stop()
        return fault
