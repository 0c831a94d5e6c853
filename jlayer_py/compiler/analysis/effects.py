"""Can the order of units matter? If it cannot, a call may run on threads.

The proof rests on the reads and writes that the front end recorded. Each names a piece of memory, and an
owner if the element is one that no other unit reaches by the same road: a unit's own fields, or its cells
through one associated field. Order cannot matter when, for every piece that is written, all accesses have
one and the same owner. Then no unit can see, or overwrite, what another writes.

Failing that, the answer may depend on the wiring and on the selection. `uses` then says what to ask of those.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from jlayer_py.errors import Line
from jlayer_py.storage.independence import OWN, Use, Uses

#: The owner of the unit that a sweep is running, and of everything stored in it.
SELF = "self"
#: With the name of a field of links, these make the owner of the unit's associated cells, and the mark of
#: what its other links lead to. That has no owner.
CELLS_OF, THROUGH = "cells of ", "through "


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

    @property
    def is_owned(self) -> bool:
        return self.owner is not None and not self.owner.startswith(THROUGH)


def conflict(accesses: Iterable[Access], distinct: bool) -> str | None:
    """Why order can matter, or None if it cannot. `distinct` says that no unit is listed twice."""
    shared = [access for access in accesses if access.home.group != "scratch"]
    writes = {access.home: access for access in reversed(shared) if access.write}
    for access in shared:
        write = writes.get(access.home)
        if write is None:
            continue
        label = access.home.label
        if access.write and not access.is_owned:
            return f"more than one unit can change {label}{_at(access)}"
        if write.is_owned and access.owner != write.owner:
            verb = "write" if access.write else "read"
            return f"a unit writes {label}{_at(write)}, which other units can {verb}{_at(access)}"
    return None if distinct else "the selection may list a unit twice"


def uses(accesses: Iterable[Access]) -> Uses | None:
    """How units reach the fields that make a conflict. None if that is not all through their own links."""
    by_home: dict[Home, list[Access]] = {}
    for access in accesses:
        by_home.setdefault(access.home, []).append(access)
    found = set()
    for alike in by_home.values():
        if conflict(alike, distinct=True):
            if any(access.owner is None for access in alike):
                return None
            found.add(Use(_roads(access for access in alike if access.write), _roads(alike)))
    return frozenset(found)


def _roads(accesses: Iterable[Access]) -> tuple[str, ...]:
    owners = {str(access.owner) for access in accesses}
    return tuple(
        sorted({OWN if o == SELF else o.removeprefix(CELLS_OF).removeprefix(THROUGH) for o in owners})
    )


def _at(access: Access) -> str:
    return f" ({access.line})" if access.line else ""
