"""Asking for memory before it is needed, where the processor cannot foresee the address.

A prefetch changes no result, and costs time on data that is in the cache already. So only large layers get
it, in kernels of their own.
"""

from typing import Any

from jlayer_py.compiler.emit.code import bare, names_in, substitute
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.values import ZERO, Cells, Num
from jlayer_py.compiler.lower.objects import Unit
from jlayer_py.compiler.lower.stores import UNIT_BODY

#: How many links ahead a sparse loop asks for its sources, and from how many sources on.
LINKS_AHEAD, MANY_SOURCES = 128, 1 << 17
#: From this many links on, in rows at least this long, the next row is asked for.
_MANY_LINKS, _LONG_ROW = 1 << 21, 32
_STRETCH_BYTES, _LINE_BYTES = 512, 64


def source(fn: Function, cells: Cells, index: str) -> None:
    """In the innermost loop, ask for the element that a later link leads to."""
    loop, code = fn.levels[-1].loop, f"prefetch({cells}, {bare(index)})"
    if loop and loop.index.code in names_in(index) and code not in loop.prefetches:
        fn.record(loop.prefetches, code)


def next_row(fn: Function, cells: Cells, links: Any, link: Num) -> None:
    """In a loop over the unit's links, ask for the same stretch of the next row that will be read.

    The processor does that itself when every unit reads its row, in order.
    """
    loop = fn.levels[-1].loop
    if len(fn.levels) != UNIT_BODY + 3 or not loop or loop.index.code != link.code or loop.first.lo != 0:
        return
    tests = [fn.expanded(test, UNIT_BODY, fn.sweep.units.index.code, loads=True) for test in fn.tests]
    if not all(tests) or (fn.sweep.in_order and not tests):
        return
    if not fn.probes.holds(f"{links.layout}.total >= max({_MANY_LINKS}, {_LONG_ROW} * {links.layout}.units)"):
        return

    def ask() -> None:
        start = fn.shared(loop.depth - 1, links, lambda: _next_start(fn, links, loop, tests))
        loop.cut(fn, f"{loop.first} + {_STRETCH_BYTES // cells.number.dtype.itemsize}")
        for at in range(0, _STRETCH_BYTES, _LINE_BYTES):
            fn.emit(f"prefetch({cells}, {start} + {loop.first} + {at // cells.number.dtype.itemsize})")

    fn.shared(loop.depth - 1, ("prefetch", cells), ask)


def _next_start(fn: Function, links: Any, loop: Any, tests: list[Any]) -> str:
    """Where the row starts of the next unit that, as things stand, passes the `tests` that lead here."""
    units, later, start = fn.sweep.units, fn.name("later"), fn.name("next_start")
    index = fn.expanded(str(fn.sweep.place[1]), UNIT_BODY, units.index.code, loads=True) or units.index.code
    moved = {units.index.code: later}
    with fn.suite(f"if {loop.first} == {ZERO}"):
        fn.assign(later, f"min({units.index} + 1, {units.end} - 1)")
        if tests:
            with fn.suite(
                f"while {later} < {units.end} - 1 and not ({substitute(' and '.join(tests), moved)})"
            ):
                fn.assign(later, f"{later} + 1")
        fn.assign(start, links.start(fn, Unit(links.store, units.index.but(code=substitute(index, moved)))))
    return start
