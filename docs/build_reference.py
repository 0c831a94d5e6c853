"""Writes reference.md from the docstrings of the public names, and functions.md from the compiler's table."""

import importlib
import inspect
import re
from pathlib import Path

from jlayer_py.compiler.frontend.table import TABLE
from jlayer_py.layer.links import LinksLayer, PerLinkLayer

PAGE = Path(__file__).with_name("reference.md")
FUNCTIONS_PAGE = PAGE.with_name("functions.md")
GROUPS = {"": "Built-ins", "operator": "`operator`", "math": "`math`", "np": "NumPy"}
GROUPS |= {
    "scipy": "SciPy",
    "array": "Methods of arrays and vectors",
    "rng": "Draws from a `np.random.Generator`",
}
MODULES = ("jlayer_py", "jlayer_py.hopfield", "jlayer_py.optimize")
TYPES = {
    **{name: f"An `int` stored as `np.{name.lower()}`." for name in ("Int8", "Int16", "Int32", "UInt8")},
    "Float32": "A `float` stored as `np.float32`.",
    "LayerParam": "`LayerParam[T]` marks a parameter that takes one value for each unit.",
}


def signature(value):
    """The parameters of a function or class, without their annotations."""
    if isinstance(value, type) and (issubclass(value, BaseException) or value.__init__ is object.__init__):
        return ""
    parameters = inspect.signature(value).parameters.values()
    shown = [p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", "sizes")]
    return re.sub(r"<[^>]*>|\bMISSING\b", "...", str(inspect.Signature(shown)))


def markdown(value):
    """A NumPy-style docstring, with its sections as lists and its examples as code."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(value) or "", flags=re.M)
    text = [parts[0].strip()]
    for title, body in zip(parts[1::2], parts[2::2]):
        if title == "Examples":
            text.append(f"```pycon\n{body.strip()}\n```")
            continue
        entries = re.findall(r"^(\S.*)\n((?:    .*\n?)+)", body, flags=re.M)
        listed = "\n".join(f"- `{name}`: {' '.join(meaning.split())}" for name, meaning in entries)
        text.append(f"{title}:\n\n{listed or body.strip()}")
    return "\n\n".join(text)


def members(cls, prefix, names=None):
    for name in names or dir(cls):
        value = inspect.getattr_static(cls, name)
        documented = isinstance(value, property | classmethod) or inspect.isfunction(value)
        if documented and not name.startswith("_") and value.__doc__:
            call = "" if isinstance(value, property) else signature(getattr(cls, name))
            yield f"#### `{prefix}.{name}{call}`\n\n{markdown(getattr(cls, name))}"


def entries(module):
    own = (
        name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__
    )
    for name in getattr(module, "__all__", None) or [name for name in own if not name.startswith("_")]:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from section(value)
        elif name in TYPES:
            yield f"### `{name}`\n\n{TYPES[name]}"
        else:
            yield f"### `{name}{signature(value) if callable(value) else ''}`\n\n{markdown(value)}"
            if isinstance(value, type) and not issubclass(value, BaseException):
                yield from members(value, name)
            if name == "Layer":
                yield from members(
                    LinksLayer, "layer.links", ["connect", "associate", "to_matrix", "to_networkx"]
                )
                yield from members(PerLinkLayer, "layer.weight", ["to_matrix", "to_networkx"])


def section(module):
    yield f"## `{module.__name__}`\n\n{inspect.getdoc(module)}"
    yield from entries(module)


def reference():
    parts = (part for name in MODULES for part in section(importlib.import_module(name)))
    return "\n\n".join(["# Reference\n\nEvery public name, from its docstring.", *parts]) + "\n"


def operand(parameter):
    """What an operand may be, in words. Empty if it may be anything."""
    ranks = {(0,): "a number", (1,): "a vector", (1, 2): "a vector or matrix", (1, 2, 3): "an array"}
    kinds = {(int, float): "no bools", (bool, int): "no floats", (int,): "ints", (float,): "floats"}
    return ", ".join(filter(None, [ranks.get(parameter.ranks), kinds.get(parameter.kinds)]))


def arguments(entry):
    marks = {"required": "{}", "optional": "[{}]", "keyword": "{}=", "many": "{}, ..."}
    listed = list(entry.parameters.items())[entry.name.startswith("array.") :]
    text = ", ".join(marks[parameter.passing].format(name) for name, parameter in listed)
    limits = dict.fromkeys(filter(None, map(operand, entry.parameters.values())))
    if len(limits) > 1 or (limits and not all(operand(p) for p in entry.parameters.values() if p.ranks)):
        limits = [f"`{name}`: {operand(p)}" for name, p in entry.parameters.items() if operand(p)]
    return f"`({text})`", "; ".join([*limits, *["can give a view"] * entry.view])


def functions():
    rows = {title: {} for title in GROUPS.values()}
    for entry in TABLE.values():
        group, _, name = entry.name.partition(".") if "." in entry.name else ("", "", entry.name)
        rows[GROUPS[group]].setdefault(arguments(entry), []).append(name)
    parts = [
        "# Functions that compile",
        "A call compiles if it is listed here with its arguments. Any other runs [interpreted](compiled.md"
        "#when-a-method-does-not-compile). `[name]` is optional, and `name=` is given by keyword. Where no "
        "limit is stated, an operand may be a number or an array of bools, ints or floats.",
        "`axis`, `keepdims`, `endpoint` and the digits of `round` (0 to 22) must be fixed, and a `dtype` "
        "must be `bool`, `int` or `float`. Arrays also have `shape`, `size`, `ndim` and `T`, and lists and "
        "tuples have `index` and `count`. `np.arange` takes ints, `np.concatenate` takes vectors, and "
        "`isinstance` takes numbers, records and units. Draws follow NumPy's own stream.",
    ]
    for title, found in rows.items():
        lines = [
            f"| {', '.join(f'`{n}`' for n in sorted(names))} | {' | '.join(key)} |"
            for key, names in found.items()
        ]
        parts += [f"## {title}", "\n".join(["| Functions | Arguments | Limits |", "|---|---|---|", *lines])]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
    FUNCTIONS_PAGE.write_text(functions(), encoding="utf-8")
