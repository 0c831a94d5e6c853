"""What there is to save in a set of layers: a description that a file must match, and the arrays."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from jlayer_py.relation.order import Wrap, link_numbers
from jlayer_py.saving.digest import labels_digest, links_digest, stencil_digest
from jlayer_py.storage.layouts import Layout, Runs, offsets_of
from jlayer_py.storage.span import span_of
from jlayer_py.storage.store import Store, Wiring
from jlayer_py.unit.numbers import Number
from jlayer_py.unit.spec import Form


@dataclass(frozen=True)
class Slot:
    """One array of the file and its place in a store. Cells stored in another order are found by `order`."""

    column: np.ndarray
    shape: tuple[int, ...]
    number: Number
    #: If there is a value for each link: the name of the links, and their wiring.
    links: tuple[str, Wiring] | None = None
    order: Layout | None = None

    def _where(self) -> Any:
        return self.order.indices(0, self.order.units) if self.order else slice(None)

    def read(self) -> np.ndarray:
        return self.column[self._where()].reshape(self.shape)

    def write(self, values: np.ndarray) -> None:
        self.column[self._where()] = values.reshape(-1)

    def meaning(self) -> dict[str, Any]:
        """What a file records for its values to mean the same when they come back."""
        meaning: dict[str, Any] = {}
        if self.number.enum:
            meaning["enum"] = {name: int(member) for name, member in self.number.enum.__members__.items()}
        if self.links:
            meaning |= {"per": self.links[0], "wrap": list(self.links[1].pairs.wrap)}
        return meaning

    def translated(self, values: np.ndarray, meaning: dict[str, Any], label: str) -> np.ndarray:
        """`values`, which were saved with `meaning`, as this slot holds them. Raises `ValueError`."""
        if self.links:
            values = self._in_link_order(values, meaning, label)
        if self.number.kind is bool:
            return values.view(np.uint8) != 0  # compiled code relies on a bool being 0 or 1
        if self.number.enum and "enum" in meaning:
            values = _by_name(values, meaning["enum"], self.number.enum, label)
        return self.number.fit_array(values, label)

    def _in_link_order(self, values: np.ndarray, meaning: dict[str, Any], label: str) -> np.ndarray:
        assert self.links
        name, wiring = self.links
        if meaning.get("per", name) != name:
            raise ValueError(f"{label} belongs to the links {meaning['per']} in the file, but to {name} here")
        wrap: Wrap = tuple(meaning.get("wrap", ()))
        if wrap == wiring.pairs.wrap:
            return values
        moved = np.empty_like(values)
        moved[link_numbers(wiring.pairs, wiring.peer_shape, wrap)] = values
        return moved


def _by_name(values: np.ndarray, saved: dict[str, int], enum: type[IntEnum], label: str) -> np.ndarray:
    """Each of `values` as the member of `enum` that has the name which it had when it was saved."""
    renamed = values.copy()
    for value in np.unique(values).tolist():
        names = [name for name in saved if saved[name] == value]
        members = {enum[name] for name in names if name in enum.__members__}
        if len(members) != 1:
            raise ValueError(
                f"{label} holds {' or '.join(names) or value}, which is not one {enum.__name__} here"
            )
        renamed[values == value] = members.pop()
    return renamed


def stores_of(layers: Mapping[str, Any]) -> dict[str, Store]:
    """The store of each layer, sorted by name, once it is clear that all can be saved."""
    stores: dict[str, Store] = {}
    for name in sorted(layers):
        check_name(name)
        if isinstance(layers[name], np.random.Generator):
            continue
        span = span_of(layers[name], f"{name}=")
        if span.order is not None:
            raise TypeError(f"{name} is a selection, but a file holds whole layers; pass the layer itself")
        if span.store in stores.values():
            raise ValueError(f"{name} is a layer that was already given under another name; give it once")
        objects = [field.label for field in span.store.spec.fields.values() if field.form is Form.OBJECT]
        if objects:
            raise ValueError(
                f"{', '.join(objects)}: a file holds numbers, not Python objects. "
                "Declare a number, record or vector, or pickle the layer."
            )
        stores[name] = span.store
    return stores


def generators_of(layers: Mapping[str, Any]) -> dict[str, np.random.BitGenerator]:
    """The source of bits of each `Generator` that is given among the layers."""
    given = sorted(layers.items())
    return {name: value.bit_generator for name, value in given if isinstance(value, np.random.Generator)}


def check_name(name: Any) -> None:
    if not (isinstance(name, str) and name.isidentifier()):
        raise ValueError(f"a name in a file must be a Python identifier, got {name!r}")


def describe(stores: Mapping[str, Store], version: int) -> dict[str, Any]:
    """All that must be alike for the values of these layers to mean the same in others."""
    return {
        name: {
            "shape": list(store.shape),
            "labels": labels_digest(store, version),
            "links": {links: _describe_links(store, links, stores) for links in sorted(store.wirings)},
        }
        for name, store in stores.items()
    }


def _describe_links(store: Store, links: str, stores: Mapping[str, Store]) -> dict[str, Any]:
    wiring, source = store.wirings[links], store.source(links)
    if wiring.peers:
        leads_to = "cells of " + " and ".join(f"{name}.{end}" for name, end in _cell_ends(stores)[source])
    else:
        layer = next((name for name, other in stores.items() if other is source), "?")
        leads_to = f"{layer}.{wiring.field}" if wiring.field else layer
    return {
        "source": leads_to,
        "source shape": list(wiring.peer_shape),
        **stencil_digest(wiring.pairs),
        "count": wiring.pairs.total,
        "digest": links_digest(wiring.pairs),
    }


def _cell_ends(stores: Mapping[str, Store]) -> dict[Store, list[tuple[str, str]]]:
    """For each store of associated cells, the layers and links that share it."""
    ends: dict[Store, list[tuple[str, str]]] = {}
    for name, store in stores.items():
        for links in sorted(store.wirings):
            if store.wirings[links].peers:
                ends.setdefault(store.source(links), []).append((name, links))
    return ends


def slots_of(stores: Mapping[str, Store], in_file: Container[str] = ()) -> dict[str, Slot]:
    """The arrays of the layers by their names in a file.

    Associated cells are held once, under one of their ends: the one `in_file`, else the cheaper to write.
    """
    slots: dict[str, Slot] = {}
    for name, store in stores.items():
        slots.update((f"layers/{name}/{path}", slot) for path, slot in _field_slots(store))
    for ends in _cell_ends(stores).values():
        choices = [dict(_cell_slots(name, stores[name], links)) for name, links in ends]
        choices.sort(
            key=lambda choice: [(key not in in_file, bool(slot.order)) for key, slot in choice.items()]
        )
        slots.update(choices[0])
    return slots


def _field_slots(store: Store) -> Iterator[tuple[str, Slot]]:
    for field in store.spec.fields.values():
        for path, number in field.columns():
            if number and path in store.columns:
                column = store.columns[path]
                shape = (*store.shape, field.size) if field.size else store.shape
                links = (field.per, store.wirings[field.per]) if field.per else None
                yield path, Slot(column, column.shape if field.per else shape, number, links)


def _cell_slots(name: str, store: Store, links: str) -> Iterator[tuple[str, Slot]]:
    wiring = store.wirings[links]
    order = None if _lists_in_order(wiring.layout) else wiring.layout
    for path, slot in _field_slots(store.source(links)):
        _, dot, member = path.partition(".")
        yield f"layers/{name}/{links}{dot}{member}", replace(slot, links=(links, wiring), order=order)


def _lists_in_order(layout: Layout) -> bool:
    """Whether link k is known to lead to source k."""
    if not isinstance(layout, Runs):
        return False
    _, first, length = layout.runs(0, layout.units)
    return np.array_equal(first, offsets_of(length)[:-1])
