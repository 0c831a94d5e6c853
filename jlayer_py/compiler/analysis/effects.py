"""Can the order of units matter? If it cannot, a call may run on threads.

The proof rests on the reads and writes that the front end recorded. Each names a piece of memory, and an
owner if the element is one that no other unit reaches by the same road: a unit's own fields, or its cells
through one associated field. Order cannot matter when, for every piece that is written, all accesses have
one and the same owner. Then no unit can see, or overwrite, what another writes.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from jlayer_py.errors import Line


@dataclass(frozen=True)
class Home:
    """A piece of memory that overlaps no other. Those of one `group` share an alias class."""

    key: object
    label: str = field(compare=False)
    group: str | None = None


@dataclass(frozen=True)
class Access:
    """A read or write. `owner` says why no other unit can reach the element, or is None."""

    home: Home
    write: bool
    owner: str | None
    line: Line | None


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
