"""Can the order of units matter? If it cannot, a call may run on threads.

The proof rests on the reads and writes that lowering recorded. Each names a piece of memory, and an
owner if the element is one that no other unit reaches by the same road: a unit's own fields, or its cells
through one associated field. Order cannot matter when, for every piece that is written, all accesses have
one and the same owner. Then no unit can see, or overwrite, what another writes.
"""

from collections.abc import Iterable

from jlayer_py.compiler.emit.function import Access


def conflict(accesses: Iterable[Access], distinct: bool) -> str | None:
    """Why order can matter, or None if it cannot. `distinct` says that no unit is listed twice."""
    shared = [access for access in accesses if access.home.group != "scratch"]
    writes = {access.home: access for access in reversed(shared) if access.write}
    for access in shared:
        write = writes.get(access.home)
        if write is None:
            continue
        label = access.home.label
        if access.write and access.owner is None:
            return f"more than one unit can change {label}{_at(access)}"
        if write.owner is not None and access.owner != write.owner:
            verb = "write" if access.write else "read"
            return f"a unit writes {label}{_at(write)}, which other units can {verb}{_at(access)}"
    return None if distinct else "the selection may list a unit twice"


def _at(access: Access) -> str:
    return f" ({access.line})" if access.line else ""
