"""From the front end's IR to what the back end takes, one idea at a time.

The front end's output is already right, so any of the optimisations can be left out.
"""

from collections.abc import Callable

from jlayer_py.compiler import ir
from jlayer_py.compiler.passes import (
    addressing,
    along,
    dead_code,
    draws,
    drop_checks,
    halos,
    hints,
    interchange,
    lanes,
    narrow_lanes,
    prefetch,
    rows,
    runs,
    segments,
    selections,
    small_arrays,
    snapshots,
    speculate,
    sums,
    threads,
)
from jlayer_py.compiler.procedure import Procedure

Pass = Callable[[Procedure, ir.Body], ir.Body]

#: These write out what the back end does not know. The others only gain speed.
REQUIRED: tuple[Pass, ...] = (addressing.run, sums.run, snapshots.run, segments.run)
#: Whether to verify the IR after each pass. The tests do.
VERIFY = False


def in_order() -> list[Pass]:
    return [
        dead_code.run,
        small_arrays.run,
        selections.run,
        halos.run,
        prefetch.run,
        rows.run,
        runs.run,
        addressing.run,
        drop_checks.run,
        lanes.run,
        interchange.run,
        sums.run,
        along.run,
        draws.run,
        speculate.run,
        narrow_lanes.run,
        hints.run,
        threads.run,
        snapshots.run,
        segments.run,
        dead_code.run,
    ]


def run_all(procedure: Procedure) -> ir.Body:
    body: ir.Body = ir.frozen(procedure.body)
    for step in in_order():
        body = step(procedure, body)
        if VERIFY:
            unset = [snapshot.old for snapshot in procedure.sweep.snapshots] if procedure.sweep else []
            ir.verify(body, [*procedure.inputs.values(), *unset])
    return body
