"""A case: one method, and the layer that it is called on. Only the names that it mentions are declared."""

import re
import textwrap
from dataclasses import dataclass, field

#: The usual number type of each thing that has one. A case may choose another of the same kind.
TYPES = {
    **dict.fromkeys(("a", "b", "c", "v", "w", "val", "out", "table"), "int"),
    **dict.fromkeys(("x", "y", "u", "g", "level", "LEVELS"), "float"),
}
_FIXED_TYPES = {
    "rough": "float",
    "last_t": "int",
    "last_z": "float",
    "number": "int",
    "count": "int",
    "on": "bool",
    "mood": "Mood",
}
FIELDS = {
    "a": "a: {a} = layer_field()",
    "b": "b: {b} = layer_field()",
    "c": "c: {c} = layer_field()",
    "x": "x: {x} = layer_field()",
    "y": "y: {y} = layer_field()",
    "rough": "rough: float = layer_field()",
    "last_t": "last_t: int = layer_field()",
    "last_z": "last_z: float = layer_field()",
    "on": "on: bool = layer_field()",
    "mood": "mood: Mood = layer_field()",
    "sig": "sig: Signal = layer_field()",
    "luck": "luck: RandomStream = layer_field()",
    "ix": "ix: tuple[int, ...] = layer_field(is_index=True)",
    "v": "v: Vector[{v}] = layer_field(size={size})",
    "u": "u: Vector[{u}] = layer_field(size={size})",
    "s": "s: Vector[{u}] = layer_field(size={size})",
    "near": "near: Links[int] = layer_field()",
    "wave": "wave: Links[float] = layer_field()",
    "sigs": "sigs: Links[Signal] = layer_field()",
    "peers": 'peers: Links["Unit"] = layer_field()',
    "w": 'w: Vector[{w}] = layer_field(per="near")',
    "g": 'g: Vector[{g}] = layer_field(per="near")',
    "out": "out: Links[{out}] = layer_field()",
    "inp": "inp: Links[{out}] = layer_field()",
    "eta": "eta: ClassVar[float] = 0.25",
}
#: What each field of links is connected to. None stands for the units.
SOURCES = {"near": "a", "wave": "x", "sigs": "sig", "peers": None}
PARAMETERS = {
    **{name: name for name in ("n", "r", "table", "rows", "tally", "rng")},
    "p": "p: LayerParam[float]",
    "q": "q: LayerParam[int]",
    # These are described in `sharing.py`.
    **{
        name: name
        for name in ("M", "A", "part", "idx", "mixed", "arrays", "image", "lead", "vector", "column")
    },
    "each": "each: LayerParam[Vector[float]]",
}
_NEEDS = {
    "w": "near",
    "g": "near",
    "out": "inp",
    "inp": "out",
    "lead": "sig",
    "vector": "u",
    "column": "x",
    **SOURCES,
}
_DEFINITIONS = {
    "Mood": "class Mood(IntEnum):\n    LOW = -1\n    CALM = 0\n    HIGH = 1\n    WILD = 5",
    "Signal": "@dataclass\nclass Signal:\n    val: {val} = 0\n    level: {level} = 0.0",
}


def words(text):
    return set(re.findall(r"(?<![$@\w])[A-Za-z_]\w*", text))


@dataclass(frozen=True)
class Case:
    """`body` is that of the method `step`. `helpers` go in the class, and `functions` before it.

    `script` is the body of a program that is given the selection as `layer`. `source` is the shape of a
    second layer that the links lead to. `seed` decides the values.
    """

    body: str
    helpers: str = ""
    functions: str = ""
    script: str = ""
    types: dict = field(default_factory=dict)
    size: int = 3
    shape: tuple = (6,)
    source: tuple | None = None
    relation: str = "others"
    selection: str = "whole"
    order: str = "plain"
    threads: int = 2
    seed: int = 0
    #: Whether it comes from the grammar of `sharing.py`, and so is checked by `check_sharing.py`.
    shares: bool = False

    def type_of(self, name):
        return {**TYPES, **_FIXED_TYPES, **self.types}[name]

    @property
    def names(self):
        names = words(f"{self.body} {self.helpers} {self.functions} {self.script}")
        for _ in range(2):
            names |= {_NEEDS[name] for name in names if _NEEDS.get(name)}
        return names

    @property
    def fields(self):
        names = self.names
        return [name for name in FIELDS if name in names]

    @property
    def parameters(self):
        return [name for name in PARAMETERS if name in words(self.body + " " + self.script)]

    @property
    def text(self):
        """The module that defines `Unit` and, if there is a script, `run`."""
        types = {**TYPES, **self.types, "size": self.size}
        signature = ", ".join(["self", *(PARAMETERS[name] for name in self.parameters)])
        members = [
            "\n".join(FIELDS[name].format(**types) for name in self.fields),
            self.helpers,
            f"@layer_method\ndef step({signature}):\n{indented(self.body)}",
        ]
        unit = "@layer_unit\nclass Unit:\n" + indented("\n\n".join(filter(None, members)))
        parts = [
            text.format(**types)
            for name, text in _DEFINITIONS.items()
            if name in unit + self.functions + self.script
        ]
        parts += [self.functions, unit]
        if self.script:
            script = self.script.replace("step()", f"step({', '.join(self.parameters)})")
            parts.append(f"@layer_program\ndef run({', '.join(['layer', *self.parameters])}):")
            parts[-1] += "\n" + indented(script)
        return "\n\n".join(filter(None, parts)) + "\n"

    def __repr__(self):
        usual = vars(Case(None))
        changed = (f"{name}={value!r}" for name, value in vars(self).items() if value != usual[name])
        return f"Case({', '.join(changed)})"


def indented(text):
    return textwrap.indent(textwrap.dedent(text).strip("\n"), "    ")
