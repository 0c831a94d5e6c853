"""What a case means: a loop over ordinary Python objects. Nothing here comes from the library."""

import copy
import dataclasses
import enum
import functools
import math

import numpy as np

from tests.generated import inputs
from tests.generated.case import SOURCES
from tests.generated.plain_numbers import Vector, Watch, numpy_for, watched

_BOUNDS = {
    "bool": (0, 1), "Int8": (-128, 127), "UInt8": (0, 255), "Int16": (-(2**15), 2**15 - 1),
    "Int32": (-(2**31), 2**31 - 1), "int": (-(2**63), 2**63 - 1),
}  # fmt: skip
_SCALARS = ("a", "b", "c", "x", "y", "rough", "last_t", "last_z", "on", "mood")
_MEMBERS = ("val", "level")


def fit(kind, value):
    """`value` as a field of this type holds it."""
    if kind == "float":
        return float(value)
    if kind == "Float32":
        single = float(np.float32(float(value)))
        if math.isinf(single) and not math.isinf(value):
            raise OverflowError
        return single
    if value != int(value) or (kind == "Mood" and value not in inputs.MOODS):
        raise ValueError
    if kind != "Mood" and not _BOUNDS[kind][0] <= value <= _BOUNDS[kind][1]:
        raise OverflowError
    return bool(value) if kind == "bool" else int(value)


class Cell:
    """One stored number. After an error, `allowed` lists what it may hold, or is None for anything."""

    __slots__ = ("allowed", "kind", "log", "value")

    def __init__(self, kind, log):
        self.kind, self.log, self.value, self.allowed = kind, log, 0, ()

    def twin(self):
        twin = Cell(self.kind, [])
        twin.value = self.value
        return twin

    def set(self, value):
        old, self.value = self.value, fit(self.kind, value)
        self.log.append((self, old, self.value))


class Cells(Vector):
    """A live vector."""

    def __init__(self, watch, cells, kind, far=None):
        self.watch, self.values, self.kind, self.far = watch, cells, kind, far

    def array(self):
        return np.array([cell.value for cell in self.values], float if "loat" in self.kind else np.int64)

    def __getitem__(self, key):
        return super().__getitem__(key) if isinstance(key, slice) else self.values[key].value

    def __setitem__(self, key, value):
        if not isinstance(key, slice):
            self.values[key].set(value)
            return
        cells = self.values[key]
        values = list(value) if isinstance(value, Vector) else [value] * len(cells)
        for cell, number in zip(cells, values, strict=True):
            cell.set(number)


def _in_place(name):
    def change(cells, other):
        cells[:] = getattr(cells, f"__{name}__")(other)
        return cells

    return change


for _name in ("add", "sub", "mul"):
    setattr(Cells, f"__i{_name}__", _in_place(_name))


class Record:
    def __init__(self, cells):
        vars(self)["cells"] = cells

    def __getattr__(self, name):
        return self.cells[name].value

    def __setattr__(self, name, value):
        self.cells[name].set(value)


class Stream(Record):
    """Philox4x32-10 as its paper has it, with a key of zero."""

    def words(self):
        state = [half >> shift & 0xFFFFFFFF for half in (self.count, self.number) for shift in (0, 32)]
        self.count = self.count + 1 if self.count < 2**63 - 1 else -(2**63)
        for turn in range(10):
            (high0, low0), (high1, low1) = (
                divmod(0xD2511F53 * state[0], 2**32),
                divmod(0xCD9E8D57 * state[2], 2**32),
            )
            keys = turn * 0x9E3779B9 % 2**32, turn * 0xBB67AE85 % 2**32
            state = [high1 ^ state[1] ^ keys[0], low1, high0 ^ state[3] ^ keys[1], low0]
        return state

    def fractions(self):
        words = self.words()
        return [((high * 2**32 + low) // 2**12 * 2 + 1) / 2**53 for low, high in (words[:2], words[2:])]

    def random(self):
        return self.fractions()[0]

    def uniform(self, low, high):
        return low + (high - low) * self.random()

    def integers(self, *bounds):
        choices = range(*bounds)
        while True:
            place, rest = divmod(self.words()[0] * len(choices), 2**32)
            if rest >= 2**32 % len(choices):
                return choices[place]

    def choice(self, items):
        return self.integers(items) if isinstance(items, int) else items[self.integers(len(items))]

    def normal(self, loc=0.0, scale=1.0):
        radius, angle = self.fractions()
        return loc + scale * (math.sqrt(-2 * math.log(radius)) * math.cos(2 * math.pi * angle))

    def exponential(self, scale):
        if not scale >= 0:
            raise ValueError
        return scale * -math.log(self.random())


class Linked:
    """Links to units, or to their `record` field, whichever record that holds."""

    def __init__(self, units, record, watch, type_of):
        vars(self).update(units=units, record=record, watch=watch, type_of=type_of)

    def __len__(self):
        return len(self.units)

    def __getitem__(self, index):
        return self.units[index].slots[self.record] if self.record else self.units[index]

    def _cells(self, name):
        return Cells(
            self.watch, [(one.cells if self.record else one.slots)[name] for one in self], self.type_of(name)
        )

    def __getattr__(self, name):
        return self._cells(name)[:]

    def __setattr__(self, name, value):
        self._cells(name)[:] = value.copy() if isinstance(value, Cells) else value


def _field(name, mood):
    def read(unit):
        slot = unit.slots[name]
        return slot if type(slot) is not Cell else mood(slot.value) if name == "mood" else slot.value

    def write(unit, value):
        slot = unit.slots[name]
        if value is slot:
            return
        # The field keeps its cells, and a name that is bound to the record or vector keeps the values.
        if isinstance(slot, Record):
            numbers = [getattr(value, member) for member in _MEMBERS]
            unit.slots[name] = Record(slot.cells)
            vars(slot)["cells"] = {member: cell.twin() for member, cell in slot.cells.items()}
            for member, number in zip(_MEMBERS, numbers):
                setattr(unit.slots[name], member, number)
        elif isinstance(slot, Cells):
            values = value.copy() if isinstance(value, Cells) else value
            unit.slots[name] = Cells(slot.watch, slot.values, slot.kind, slot.far)
            slot.values = [cell.twin() for cell in slot.values]
            unit.slots[name][:] = values
        else:
            slot.set(value)

    return property(read, write)


class Units:
    """The units of a case, wired. `columns` lists the cells by (layer, field), as the layer orders them."""

    def __init__(self, case, cls, watch, log):
        self.case, self.watch, self.log, self.columns = case, watch, log, {}
        self.fields = case.fields
        self.units = self._layer("layer", cls, case.shape)
        self.sources = self._layer("source", cls, case.source) if case.source else self.units
        if {*SOURCES, "out"}.isdisjoint(self.fields):
            return
        self.rows = inputs.related(case.relation, case.shape, case.source or case.shape)
        self.connect(self.sources)
        for name in {"w", "g"}.intersection(self.fields):
            for unit, row in zip(self.units, self.rows):
                unit.slots[name] = self._vector("layer", name, len(row))
        if "out" in self.fields:
            self._associate("layer", self.units, self.sources, self.rows)
            if case.source:
                back = inputs.related(case.relation, case.source, case.shape)
                self._associate("source", self.sources, self.units, back)

    def _vector(self, layer, name, count):
        kind = self.case.type_of(name.rpartition(".")[2])
        cells = [Cell(kind, self.log) for _ in range(count)]
        self.columns.setdefault((layer, name), []).extend(cells)
        return Cells(self.watch, cells, kind)

    def _layer(self, layer, cls, shape):
        units = [cls() for _ in range(math.prod(shape))]
        for unit, index in zip(units, np.ndindex(shape)):
            unit.slots = slots = {"ix": index}
            for name in self.fields:
                if name in _SCALARS:
                    slots[name] = self._vector(layer, name, 1).values[0]
                elif name in ("v", "u"):
                    slots[name] = self._vector(layer, name, self.case.size)
                elif name == "luck":
                    members = ("number", "count")
                    slots[name] = Stream({m: self._vector(layer, f"luck.{m}", 1).values[0] for m in members})
                elif name == "sig":
                    slots[name] = Record({m: self._vector(layer, f"sig.{m}", 1).values[0] for m in _MEMBERS})
        return units

    def connect(self, sources):
        for name in set(SOURCES).intersection(self.fields):
            field = SOURCES[name]
            for unit, row in zip(self.units, self.rows):
                links = [sources[y] for y in row]
                if field in _SCALARS:
                    cells = [source.slots[field] for source in links]
                    links = Cells(self.watch, cells, self.case.type_of(field), self._linked(links))
                else:
                    links = self._linked(links, "sig" if field == "sig" else None)
                unit.slots[name] = links

    def _linked(self, units, record=None):
        return Linked(units, record, self.watch, self.case.type_of)

    def _associate(self, layer, senders, receivers, rows):
        for unit in receivers:
            unit.slots["inp"] = Cells(self.watch, [], self.case.type_of("out"), self._linked([]))
        for unit, row in zip(senders, rows):
            unit.slots["out"] = self._vector(layer, "out", len(row))
            unit.slots["out"].far = self._linked([receivers[y] for y in row])
            for cell, y in zip(unit.slots["out"].values, row):
                receivers[y].slots["inp"].far.units.append(unit)
                receivers[y].slots["inp"].values.append(cell)
        if self.case.relation in (*inputs.GRIDS, "replicated torus"):
            for y, (unit, row) in enumerate(zip(receivers, rows)):
                unit.slots["inp"].values = [senders[x].slots["out"].values[rows[x].index(y)] for x in row]
                unit.slots["inp"].far = self._linked([senders[x] for x in row])

    def fill(self, state):
        for key, cells in self.columns.items():
            for cell, value in zip(cells, state[key], strict=True):
                cell.value, cell.allowed = value, ()

    def state(self):
        return {key: [cell.value for cell in cells] for key, cells in self.columns.items()}


@dataclasses.dataclass
class Outcome:
    """What a call did. `unit` is the position of the one that raised, and `draw` the generator's next."""

    state: dict = None
    result: object = None
    error: BaseException | None = None
    unit: tuple | None = None
    draw: float | None = None
    warned: bool = False


class _Layer:
    """What a program sees."""

    def __init__(self, loop):
        vars(self).update(step=loop.step, loop=loop)

    def __getattr__(self, name):
        loop = self.loop
        return Cells(loop.watch, [unit.slots[name] for unit in loop.chosen], loop.case.type_of(name))

    def __setattr__(self, name, value):
        getattr(self, name)[:] = value


def _returned(value):
    if isinstance(value, Record) or dataclasses.is_dataclass(value):
        return [value.val if -(2**63) <= value.val < 2**63 else fit("int", value.val), value.level]
    if isinstance(value, Vector | tuple):
        return [_returned(item) for item in value]
    return fit("int", value) if type(value) is int else value


class Loop:
    """The plain loop for one case."""

    def __init__(self, case):
        self.case, self.watch, self.log = case, Watch(), []
        self.module = {
            **dict.fromkeys(("layer_unit", "layer_method", "layer_program"), lambda definition: definition),
            **dict.fromkeys(("Vector", "Links", "LayerParam", "ClassVar"), list),
            **dict.fromkeys(("Int8", "Int16", "Int32", "UInt8", "Float32", "RandomStream")),
            "layer_field": dict, "dataclass": dataclasses.dataclass, "IntEnum": enum.IntEnum, "math": math,
            "np": numpy_for(self.watch), "sum": self.watch.sum, "_seen": self.watch.seen,
            "_shift": self.watch.shift, "__name__": __name__, "partners": lambda links: links.far,
        }  # fmt: skip
        exec(watched(case.text), self.module)
        self.cls = self.module["Unit"]
        for name in case.fields:
            setattr(self.cls, name, _field(name, self.module.get("Mood")))
        self.world = Units(case, self.cls, self.watch, self.log)
        self.selected, self.parameters = inputs.selected(case), case.parameters
        self.chosen = [self.world.units[index] for index in self.selected.flat]
        self.tally = Cells(self.watch, [Cell("int", self.log) for _ in range(4)], "int")

    @functools.cached_property
    def past(self):
        return Units(self.case, self.cls, self.watch, [])

    def cells(self):
        return {**self.world.columns, ("argument", "tally"): self.tally.values}

    def run(self, state, outside, overflows_in=None, backwards=False):
        """Make the case's call on these values, and return its outcome.

        The unit at `overflows_in` counts as failing, at any point, on a turn that needs more than 64 bits.
        """
        self.watch.__init__()
        self.overflows_in = overflows_in
        self.world.fill(state)
        self.backwards, self.shuffler = backwards, np.random.default_rng(1)
        outside = copy.deepcopy(outside)
        for cell, value in zip(self.tally.values, outside["tally"].tolist()):
            cell.value, cell.allowed = value, ()
        for name in ("table", "LEVELS"):
            outside[name] = outside[name].tolist()
        for name in ("p", "q"):
            outside[name] = np.broadcast_to(outside[name], self.selected.shape).ravel().tolist()
        self.module.update({name: outside[name] for name in ("LIMIT", "GAIN", "LEVELS")})
        self.cls.eta, outside["tally"] = outside["eta"], self.tally
        args, outcome = [outside[name] for name in self.parameters], Outcome()
        try:
            outcome.result = self.module["run"](_Layer(self), *args) if self.case.script else self.sweep(args)
            outcome.draw = outside["rng"].random()
        except Exception as error:
            outcome.error, outcome.unit = error, self.watch.unit
            if outcome.unit is None:
                for cells in self.cells().values():
                    for cell in cells:
                        cell.allowed = None
        outcome.state = {key: [cell.value for cell in cells] for key, cells in self.cells().items()}
        return outcome

    def step(self, *args):
        results = self.sweep(args)
        return Vector(self.watch, np.array(results)) if isinstance(results[0], int) else None

    def sweep(self, args):
        count = len(self.chosen)
        turns = self.shuffler.permutation(count).tolist() if self.case.order == "shuffled" else range(count)
        if self.case.order == "synchronous":
            self.past.fill(self.world.state())
            self.world.connect(self.past.sources)
        results, failures = [None] * count, []
        if self.backwards == "replicas":
            turns = sorted(turns, key=lambda turn: -self.chosen[turn].slots["ix"][0])
        elif self.backwards:
            turns = reversed(turns)
        for turn in turns:
            unit = self.chosen[turn]
            self.watch.unit = unit.slots["ix"]
            if not failures:
                self.log.clear()
            try:
                own = [arg[turn] if name in "pq" else arg for name, arg in zip(self.parameters, args)]
                results[turn] = _returned(unit.step(*own))
            except Exception as error:
                # Carry on, to learn which new values are valid for the units that come later.
                failures.append((unit, error))
            if self.overflows_in == self.watch.unit and self.overflows_in in self.watch.wide:
                if not failures or failures[0][0] is unit:
                    failures[:1] = [(unit, OverflowError())]
        if failures:
            self._allow(unit for unit, _ in failures)
            self.watch.unit = failures[0][0].slots["ix"]
            raise failures[0][1]
        self.watch.unit = None
        return results

    def _allow(self, failed):
        for cell, old, new in self.log:
            cell.allowed = (*(cell.allowed or [old]), new)
        # An engine may have written the first elements of a vector whose later element fails.
        for unit in failed:
            for name, slot in unit.slots.items():
                if isinstance(slot, Cells) and any(f"self.{name}{end}" in self._writes for end in " ["):
                    for cell in slot.values:
                        cell.allowed = None

    @functools.cached_property
    def _writes(self):
        lines = f"{self.case.body}\n{self.case.helpers}".splitlines()
        return " ".join(line.partition("= ")[0] for line in lines if line.lstrip().startswith("self."))
