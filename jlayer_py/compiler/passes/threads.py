"""Running the loop over units in chunks that threads claim.

The caller of a kernel has `team == 0`. It either runs every unit itself, or has the leader call the kernel
again on each thread, with the address of a range to claim from (see `runtime/shared_state.py`).
"""

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.shape import features
from jlayer_py.compiler.ir import TEAM, Expr, load, op
from jlayer_py.compiler.passes import snapshots
from jlayer_py.compiler.passes.editing import unit_loop
from jlayer_py.compiler.passes.windows import Windows
from jlayer_py.compiler.procedure import Procedure, Sweep
from jlayer_py.compiler.runtime import shared_state as at
from jlayer_py.compiler.runtime.pool import WORTH_COMPILING
from jlayer_py.compiler.runtime.protocol import START

_RANGE = ir.convert(TEAM, ir.WORDS)
#: The most chunks for each thread. More even out units that differ in cost.
_MOST_PIECES = 32


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    def change(loop: ir.Loop) -> ir.Body:
        assert procedure.sweep
        with procedure.into(written := ir.Draft()):
            windows = Windows.of(procedure, procedure.sweep)
            if procedure.sweep.conflict and not windows:
                return [loop]
            _in_chunks(procedure, procedure.sweep, loop, windows)
        return written

    return unit_loop(body, change)


def _in_chunks(procedure: Procedure, sweep: Sweep, loop: ir.Loop, windows: Windows | None) -> None:
    taken, sweep.snapshots = snapshots.placed(procedure, sweep.snapshots), []
    low, high, top = procedure.name("low"), procedure.name("high"), procedure.place()

    def claim() -> None:
        procedure.assign(low, op("fetch_add", _RANGE, at.NEXT, load(_RANGE, at.CHUNK)))
        procedure.assign(high, op("min", low + load(_RANGE, at.CHUNK), load(_RANGE, at.STOP)))

    with procedure.if_(TEAM.eq(0)) as otherwise:
        if not windows:
            snapshots.take(procedure, taken)
        pace = procedure.fixed_input(procedure.kernel, "pace_address", ir.WORDS)
        threads = load(ir.convert(load(pace, at.STATE), ir.WORDS), at.MOST_THREADS)
        _hand_to_leader(procedure, sweep, loop, windows.take_margins(threads) if windows else None)
        procedure.assign(low, 0)
        procedure.assign(high, sweep.count)
    with procedure.into(otherwise):
        claim()
    with procedure.while_(low < high):
        if windows:
            with windows.each(top, low, high, load(_RANGE, at.CHUNK)) as (start, stop):
                procedure.add(loop.but(start=start, stop=stop))
        else:
            # A part belongs to the chunk in which it starts.
            start, stop = (
                load(sweep.edges, end, ir.READ_ONLY) if sweep.edges else end for end in (low, high)
            )
            procedure.add(loop.but(start=start, stop=stop))
        with procedure.if_(TEAM.eq(0)):
            procedure.add(ir.Return(ir.FUEL))
        claim()


def _grain(procedure: Procedure, sweep: Sweep, loop: ir.Loop) -> ir.Operand:
    """What the length of a chunk should be a multiple of. Part of a row may be too short for the lanes."""
    if not (loop.head and loop.resume):
        return sweep.grain
    row = procedure.size_input("row", f"{sweep.store}.shape[-1]")
    return ir.select(row * _MOST_PIECES <= sweep.count, row, sweep.grain)


def _hand_to_leader(procedure: Procedure, sweep: Sweep, loop: ir.Loop, chunk: Expr | None) -> None:
    """Have the pool's leader run work that is large, or that needs chunks of a given size."""
    work = sweep.count
    for wiring in procedure.wirings:
        work += procedure.size_input("links", f"{wiring.layout}.total")
    pace = procedure.fixed_input(procedure.kernel, "pace_address", ir.WORDS)
    # A loop that reads across units is best given many at a time.
    pieces = 2 if "strided" in features([loop]) else _MOST_PIECES
    inputs: list[ir.Operand] = [load(pace, at.POOL), pace, ir.FRAME, sweep.count, work]
    inputs += [
        1 if sweep.conflict else at.MOST_WORKERS,
        chunk or 0,
        pieces,
        _grain(procedure, sweep, loop),
    ]
    leader = load(pace, at.LEADER)
    with procedure.if_(True if chunk else work >= load(pace, at.THRESHOLD)):
        with procedure.if_(leader.eq(0)):
            procedure.stop_if(procedure.ask(START, WORTH_COMPILING if chunk else work) < 0)
        with procedure.if_(leader.ne(0)):
            procedure.add(ir.Return(op("call_kernel", leader, ir.FUEL, *inputs)))
