"""Copying the columns that a synchronous call changes, so that its links can read them as they were."""

from jlayer_py.compiler import ir
from jlayer_py.compiler.procedure import Procedure, Snapshot


def run(procedure: Procedure, body: ir.Body) -> ir.Body:
    if not (procedure.sweep and procedure.sweep.snapshots):
        return body
    snapshots, procedure.sweep.snapshots = procedure.sweep.snapshots, []
    with procedure.into(taken := ir.Draft()):
        take(procedure, placed(procedure, snapshots))
    return ir.frozen([taken, body])


def placed(procedure: Procedure, snapshots: list[Snapshot]) -> list[Snapshot]:
    """Give memory to those that need a copy, and return them. The others are the columns themselves."""
    for snapshot in snapshots:
        procedure.assign(snapshot.old, room(procedure, snapshot) if snapshot.changes else snapshot.live)
    return [snapshot for snapshot in snapshots if snapshot.changes]


def room(procedure: Procedure, snapshot: Snapshot) -> ir.Var:
    assert isinstance(snapshot.old.type, ir.Pointer)
    return procedure.array_input("spare", snapshot.spare, snapshot.old.type.element)


def take(procedure: Procedure, snapshots: list[Snapshot]) -> None:
    for snapshot in snapshots:
        size = procedure.size_input("bytes", f"{snapshot.spare}.nbytes")
        procedure.evaluate(ir.op("copy_bytes", ir.address(snapshot.old), ir.address(snapshot.live), size))
