"""Running one function as the body of a layer method."""

import contextlib
import itertools
import linecache
import os
import subprocess
import sys
import textwrap

from jlayer_py import Layer, layer_method, layer_unit
from jlayer_py.compiler import passes
from jlayer_py.compiler.runtime import shared_state
from jlayer_py.compiler.runtime.pool import WORTH_COMPILING, pool


@contextlib.contextmanager
def eager_threads():
    """Share even the briefest calls. Yields a function that counts those shared so far."""
    worth, jobs = pool.state[[shared_state.WORTH, shared_state.JOB]].tolist()
    pool.state[shared_state.WORTH], pool.unled = 0, WORTH_COMPILING
    try:
        yield lambda: int(pool.state[shared_state.JOB] - jobs) // 2
    finally:
        pool.state[shared_state.WORTH] = worth


OPTIONAL_PASSES = {
    step.__module__.rpartition(".")[2]: step for step in passes.in_order() if step not in passes.REQUIRED
}


def passes_without(name):
    """A stand-in for `passes.in_order` that leaves out one optimisation, or "all", or none for no name."""
    off = OPTIONAL_PASSES.values() if name == "all" else [OPTIONAL_PASSES[name]] if name else []
    steps = [step for step in passes.in_order() if step not in off]
    return lambda: steps


def as_method(function):
    """A callable that runs `function` in a one-unit layer and returns that unit's result."""

    @layer_unit
    class Unit:
        @layer_method
        def run(self, *args):
            return function(*args)

    layer = Layer[Unit](1)

    def call(*args):
        result = layer.run(*args)
        return None if result is None else result.tolist()[0]

    return call


_files = itertools.count()


def defined(source, **names):
    """The globals of a module with this source, which Python keeps as it keeps that of a notebook's cell."""
    file = f"<generated {next(_files)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    names["__name__"] = __name__
    exec(compile(source, file, "exec"), names)
    return names


def outcome(function, *args):
    """What a call returns, or the type of what it raises."""
    try:
        return function(*args)
    except (ArithmeticError, LookupError, ValueError, TypeError, NameError, AssertionError) as error:
        return type(error)


def script(folder, source, name="script.py"):
    path = folder / name
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    return path


def start(*command, **environment):
    """Start Python, with a fallback to the interpreted engine as an error."""
    return subprocess.Popen(
        [sys.executable, "-B", "-W", "error::UserWarning", *map(str, command)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, **{name: str(value) for name, value in environment.items()}},
    )


def finish(process):
    output, _ = process.communicate(timeout=200)
    assert process.returncode == 0, output
    return output.strip()


def python(*command, **environment):
    return finish(start(*command, **environment))
