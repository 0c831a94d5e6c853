"""Assigning to a unit's vector or record: a name that is bound to it keeps the earlier values."""

import ctypes
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.frontend.emit import flow, memory, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.merging import parts_of
from jlayer_py.compiler.frontend.emit.objects import Array, RecordAt, Stored, StoreRef, Unit
from jlayer_py.compiler.frontend.emit.values import (
    FALSE,
    TRUE,
    Conflict,
    Home,
    Maybe,
    Num,
    Unsupported,
    Value,
    cells_in,
    unknown,
)
from jlayer_py.compiler.frontend.lower import arrays, units
from jlayer_py.storage.views import detach
from jlayer_py.unit.numbers import Number
from jlayer_py.unit.spec import Field, Form

#: The start of the name under which a loop keeps what it runs over among the variables.
LOOP_ITEMS = "items of loop"
_HELD = cells_in(Home("held", "the views that Python holds"), Number(np.dtype(bool)))


@dataclass(frozen=True)
class Assigned:
    """The event of assigning to this field of some unit."""

    store: StoreRef
    field: Field

    def is_view(self, value: object) -> bool:
        if isinstance(value, RecordAt):
            return value.field is self.field and value.unit.store is self.store and not value.unit.past
        if not isinstance(value, Array) or not value.role.startswith("live") or value.numpy is True:
            return False
        if self.field.form is Form.LINKS:
            return value.label == self.field.label
        return any(home.key == (self.store, self.field.name) for home, _ in arrays.reads_of(value))

    def concerns(self, value: Value) -> bool:
        """Whether `value` is, or holds, a view of the field."""
        return any(map(self.is_view, parts_of(value)))

    @property
    def reason(self) -> str:
        return f"refers to {self.field.label}, which is then assigned; take a copy of it first"


def require_unassigned(fn: Function, value: Value, mark: int) -> None:
    """Refuse a value that no variable holds, if it views a field that was assigned after event `mark`."""
    for event in fn.events[mark:]:
        if isinstance(event, Assigned) and event.concerns(value):
            raise Unsupported(f"an operand {event.reason}")


def require_views_left_alone(fn: Function) -> None:
    """A view that comes from outside is fetched once, so no kernel may assign to its field."""
    for key in fn.found.viewed & fn.found.assigned:
        if isinstance(key, Assigned):
            raise Unsupported(f"an argument or global {key.reason}")


def forget(fn: Function, event: Assigned, kept: Callable[[Value], Value | None] = lambda value: None) -> None:
    """Rebind each variable that views the field to what `kept` makes of it, or else give up on it."""
    fn.note(event)
    fn.found.assigned.add(event)
    for key, value in list(fn.env.items()):
        if event.concerns(value):
            if key[1].startswith(LOOP_ITEMS):
                raise Unsupported(f"the loop {event.reason}")
            fn.env[key] = kept(value) or Conflict(reason=event.reason)


def before_assigning(fn: Function, unit: Unit, field: Field, value: Value) -> None:
    event = Assigned(unit.store, field)
    target: Value = units.read_field(fn, unit, field)
    # Assigning a view to its own field does nothing.
    changes = scalars.negation(_is(fn, value, target) if event.is_view(value) else FALSE)
    if changes.known is False:
        return
    is_held = _tell_python(fn, unit, field, changes)
    copies: list[Value] = []

    def kept(held: Value) -> Value | None:
        if not event.concerns(held):
            return held
        if isinstance(held, tuple):
            parts = [part for part in map(kept, held) if part is not None]
            return type(held)(parts) if len(parts) == len(held) else None
        if isinstance(held, Maybe):
            return (inner := kept(held.value)) and dataclasses.replace(held, value=inner)
        if not isinstance(held, Stored | RecordAt) or type(target) is not type(held):
            return None
        same = scalars.both(_is(fn, held, target), changes)
        if same.known is False:
            return held
        if isinstance(held, RecordAt):
            return units.record_value(fn, held, field.element) if same.known else None
        if not copies:
            copy = arrays.materialized(fn, cast(Stored, target), "earlier", held.cells.number)
            copies.append(dataclasses.replace(copy, role="live", label=field.label))
            if is_held:
                fn.claim_unchanged(copy.cells.homes, f"it changes an old {field.label} that is held outside")
        return flow.choose(fn, same, copies[0], held)

    forget(fn, event, kept)


def _is(fn: Function, view: Value, target: Value) -> Num:
    """Whether two views of a field are of the same unit."""
    if isinstance(view, RecordAt) and isinstance(target, RecordAt):
        return scalars.compare(fn, "==", view.unit.index, target.unit.index)
    if not isinstance(view, Stored) or not isinstance(target, Stored):
        return TRUE if view is target else FALSE
    pairs = (view.offset, target.offset), (view.shape[0], target.shape[0])
    same_memory = (
        TRUE if view.cells == target.cells else unknown(ir.address(view.cells).eq(ir.address(target.cells)))
    )
    return scalars.both(same_memory, *(scalars.compare(fn, "==", a, b) for a, b in pairs))


def _tell_python(fn: Function, unit: Unit, field: Field, changes: Num) -> bool:
    """Have the host detach the unit's view, if code outside holds it. Say whether that holds any unit's."""
    guards, store = fn.guards, unit.store.variable
    held = guards.fetch(f"{store}.held({field.name!r})")
    if guards.holds(f"{held} is None"):
        return False
    flags, owner = fn.input_cells("held", held, _HELD), fn.input("store", f"id({store})")

    def host(address: int, index: int) -> None:
        detach(ctypes.cast(address, ctypes.py_object).value, field.name, index)

    def tell() -> None:
        fn.have_python(host, owner, unit.index)
        memory.store(fn, flags, unit.index, FALSE, "held", unit.owner)

    flow.branch(fn, scalars.both(changes, memory.load(fn, flags, unit.index, unit.owner)), tell, lambda: None)
    return True
