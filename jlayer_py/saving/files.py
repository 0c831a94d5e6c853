"""`save` and `load`, and the lower level at which a whole network keeps its settings beside its layers."""

import contextlib
import copy
import json
import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from jlayer_py.layer.layer import Layer
from jlayer_py.saving.archive import VERSION, Archive, write_archive
from jlayer_py.saving.state import Slot, check_name, describe, generators_of, slots_of, stores_of
from jlayer_py.tables import require_unmasked

Saved = Layer[Any] | np.random.Generator


def save(path: str | os.PathLike[str], /, **layers: Saved) -> None:
    """Write the state of layers to one `.npz` file, as in `save("net.npz", hidden=hidden, out=out)`.

    Every field is saved, lifted or not, and so are associated cells. A `np.random.Generator` can be given
    beside the layers, so that a run resumes exactly. The file appears whole or not at all, so a save that is
    interrupted leaves the earlier file as it was.

    Raises
    ------
    ValueError
        If a layer has an object field.
    """
    if not layers:
        raise TypeError("save needs at least one layer, by keyword, as in save(path, net=layer)")
    write(path, layers)


def load(path: str | os.PathLike[str], /, **layers: Saved) -> None:
    """Fill layers from a file that `save` wrote. Build and connect them first, and give the same names.

    A `Generator` is set to its saved state. Nothing in the file is unpickled or run.

    Raises
    ------
    ValueError
        If the file is damaged or newer than this library, or if its names, shapes, fields or wiring
        differ from those of the layers. Nothing has changed then.
    """
    with SavedFile(path) as saved:
        saved.fill(layers)


def write(
    path: str | os.PathLike[str],
    layers: Mapping[str, Saved],
    *,
    settings: Mapping[str, Any] | None = None,
    arrays: Mapping[str, Any] | None = None,
) -> None:
    """Like `save`, with more beside the layers. `SavedFile` reads it back.

    Parameters
    ----------
    layers
        The layers, and any generators, by name.
    settings
        Anything that JSON can hold. Tuples come back as lists, and NumPy values as Python ones.
    arrays
        Arrays of numbers by name.
    """
    stores = stores_of(layers)
    slots = slots_of(stores)
    members = {key: slot.read() for key, slot in slots.items()}
    for name, values in (arrays or {}).items():
        check_name(name)
        require_unmasked(values, name)
        array = members[f"arrays/{name}"] = np.asarray(values)
        if array.dtype.kind not in "biufc":
            raise ValueError(f"the array {name} must hold numbers, got {array.dtype.name} values")
    content = {
        "layers": describe(stores, VERSION),
        "meanings": {key: meaning for key, slot in slots.items() if (meaning := slot.meaning())},
        "generators": {name: bits.state for name, bits in generators_of(layers).items()},
        "settings": dict(settings or {}),
    }
    write_archive(path, json.loads(json.dumps(content, default=_as_python)), members)


def _as_python(value: Any) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(f"settings hold numbers, text, lists and dicts, got {type(value).__name__}")
    return value.tolist()


class SavedFile:
    """An open file, for reading its settings and arrays before the layers are built. Use it in a `with`.

    Opening it and every method raise `ValueError` if the file is damaged or lacks what is asked for.

    Attributes
    ----------
    settings : dict
        What `write` was given; empty in a file from `save`.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        with contextlib.ExitStack() as stack:
            self._archive = Archive(stack.enter_context(open(os.fspath(path), "rb")), os.fspath(path))
            with self._archive.checking():
                self.settings: dict[str, Any] = dict(self._archive.content["settings"])
                self._layers = dict(self._archive.content["layers"])
                self._meanings = dict(self._archive.content.get("meanings", {}))
                self._generators = dict(self._archive.content.get("generators", {}))
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def array(self, name: str) -> np.ndarray:
        """One of the arrays that `write` was given."""
        return self._archive.read(self._held(f"arrays/{name}"))

    def array_shape(self, name: str) -> tuple[int, ...]:
        """The shape of one of those arrays. The file does hold that many values."""
        return self._archive.describe(self._held(f"arrays/{name}"))[0]

    def pour(self, name: str, field: Any) -> None:
        """Assign one of those arrays to a field layer of as many values, without a copy between.

        It is for layers that are still being built: if the array is damaged, the field is left part filled.
        """
        column, key = field._plain_column(), self._held(f"arrays/{name}")
        if column is None or not self._archive.read_into(key, column):
            field[...] = self._archive.read(key).reshape(field.shape)

    def shape(self, layer: str, field: str) -> tuple[int, ...]:
        """The shape of a saved field. The file does hold that many values, so it is safe to build by."""
        return self._archive.describe(self._held(f"layers/{layer}/{field}"))[0]

    def fill(self, layers: Mapping[str, Saved]) -> None:
        """Do what `load` does: check everything, then fill the layers."""
        stores = stores_of(layers)
        if sorted(self._layers) != list(stores):
            raise self._mismatch(f"it holds the layers {sorted(self._layers)}, but {list(stores)} were given")
        if difference := _difference(self._layers, describe(stores, self._archive.version), ()):
            raise self._mismatch(difference)
        slots = slots_of(stores, self._archive.checksums)
        for key in self._archive.checksums:
            if key.startswith("layers/") and key not in slots:
                raise self._mismatch(f"it holds {_label(key)}, which the layer does not have")
        for key, slot in slots.items():
            shape, dtype = self._archive.describe(self._held(key))
            if (shape, dtype) != (slot.shape, slot.column.dtype):
                raise self._mismatch(
                    f"{_label(key)} is {dtype} of shape {shape} in the file, "
                    f"but {slot.column.dtype} of shape {slot.shape} here"
                )
        generators = generators_of(layers)
        self._check_generators(generators)
        values = [self._values(key, slot) for key, slot in slots.items()]
        for slot, array in zip(slots.values(), values):
            slot.write(array)
        for name, bits in generators.items():
            bits.state = self._generators[name]

    def _check_generators(self, generators: dict[str, np.random.BitGenerator]) -> None:
        if sorted(self._generators) != list(generators):
            raise self._mismatch(
                f"it holds the generators {sorted(self._generators)}, but {list(generators)} were given"
            )
        for name, bits in generators.items():
            with self._archive.checking():
                saved, here = self._generators[name]["bit_generator"], bits.state["bit_generator"]
                if saved == here:
                    copy.deepcopy(bits).state = self._generators[name]
            if saved != here:
                raise self._mismatch(f"{name} draws from {saved} in the file, but from {here} here")

    def _values(self, key: str, slot: Slot) -> np.ndarray:
        array = self._archive.read(key)
        try:
            return slot.translated(array, self._meanings.get(key, {}), _label(key))
        except ValueError as error:
            raise self._mismatch(str(error)) from None

    def _held(self, key: str) -> str:
        if key not in self._archive.checksums:
            raise self._mismatch(f"it does not hold {_label(key)}")
        return key

    def _mismatch(self, reason: str) -> ValueError:
        return ValueError(
            f"{self._archive.name} does not match: {reason}. Build the layers as they were saved."
        )


def _label(key: str) -> str:
    return ".".join(key.split("/")[1:])


def _difference(saved: Any, here: Any, path: tuple[str, ...]) -> str | None:
    """The first way in which two descriptions of layers differ, in words."""
    if saved == here:
        return None
    if isinstance(saved, dict) and isinstance(here, dict):
        found = (_difference(saved.get(key), here.get(key), (*path, key)) for key in {**here, **saved})
        return next(filter(None, found), None)
    where = "in the file but not here" if saved else "here but not in the file"
    match path:
        case (layer, "labels"):
            return f"the nodes of {layer} are other ones, or in another order"
        case (layer, "links", links):
            return f"{layer}.{links} is connected {where}"
        case (layer, "links", links, "digest"):
            return f"{layer}.{links} links other pairs of units"
        case (layer, "links", links, "mode") if not (saved and here):
            return f"{layer}.{links} is a stencil {where}"
        case (layer, "links", links, "footprint"):
            return f"the stencil of {layer}.{links} has another footprint"
        case (layer, "links", links, part):
            return f"the {part} of {layer}.{links} is {saved} in the file, but {here} here"
    return f"the {path[-1]} of {path[0]} is {saved} in the file, but {here} here"
