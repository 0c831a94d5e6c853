"""Copying the columns that a synchronous call changes, so that its links can read them as they were."""

from jlayer_py.compiler import ir
from jlayer_py.compiler.procedure import Procedure, Snapshot

#: The words of stack for all snapshots. Asking Python for more takes the GIL.
STACK_WORDS = 5000


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    if not (procedure.sweep and procedure.sweep.snapshots):
        return body
    snapshots, procedure.sweep.snapshots = procedure.sweep.snapshots, []
    with procedure.into(taken := ir.Draft()):
        take(procedure, changing(procedure, snapshots))
    return ir.frozen([taken, body])


def changing(procedure: Procedure, snapshots: list[Snapshot]) -> list[Snapshot]:
    """Those that need a copy. The others are pointed at the columns themselves."""
    for snapshot in snapshots:
        if not snapshot.changes:
            procedure.assign(snapshot.old, snapshot.live)
    return [snapshot for snapshot in snapshots if snapshot.changes]


def point(procedure: Procedure, snapshot: Snapshot, address: ir.Expr) -> None:
    procedure.assign(snapshot.old, ir.convert(address, snapshot.old.type))


def allocate(procedure: Procedure, snapshot: Snapshot, words: int) -> ir.Expr:
    """Give a snapshot its memory, and return its size in bytes."""
    size = procedure.size_input("cells", snapshot.length) * snapshot.width
    point(procedure, snapshot, procedure.reserve(procedure.place(), size, words))
    return size


def take(procedure: Procedure, snapshots: list[Snapshot]) -> None:
    for snapshot in snapshots:
        size = allocate(procedure, snapshot, STACK_WORDS // len(snapshots))
        procedure.evaluate(ir.op("copy_bytes", ir.address(snapshot.old), ir.address(snapshot.live), size))
