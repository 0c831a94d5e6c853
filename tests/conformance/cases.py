"""The calls that test one entry of the table of library functions."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

RANKS, KINDS = (0, 1, 2, 3), (bool, int, float)
_SHAPES = {0: (), 1: (3,), 2: (3, 3), 3: (2, 3, 3)}
_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -1.5, np.inf, -np.inf, np.nan, 1e-300, 750.0]


@dataclass(frozen=True)
class Call:
    """Source text that uses `x`, `v`, `rng` and the operands `a0`, `a1` and so on, each of a (rank, kind)."""

    text: str
    operands: tuple
    kind: type
    #: Whether the entry allows its ranks and kinds.
    allowed: bool
    #: The examples of settings that it tries. Some suit only some operands.
    settings: tuple


def _text(entry, arguments):
    owner, _, name = entry.name.partition(".")
    if owner == "array":
        return f"{arguments[0]}.{name}({', '.join(arguments[1:])})"
    return f"{entry.name}({', '.join(arguments)})"


def _call(entry, operands, kind, settings):
    """The call with these operands and settings, by name. Other required settings get their first example."""
    arguments, by_name = [], False
    for name, parameter in entry.parameters.items():
        if name in operands:
            text = f"a{list(operands).index(name)}"
        elif name in settings or parameter.passing in ("required", "many"):
            text = settings.get(name) or parameter.examples[0]
        else:
            by_name = True
            continue
        arguments.append(f"{name}={text}" if by_name or parameter.passing == "keyword" else text)
    allowed = all(
        r in entry.parameters[n].ranks and k in entry.parameters[n].kinds for n, (r, k) in operands.items()
    )
    return Call(_text(entry, arguments), tuple(operands.values()), kind, allowed, tuple(settings.items()))


def calls(entry):
    """Every rank and kind for the operands, alike and mixed, and every example of every setting."""
    names = [name for name, parameter in entry.parameters.items() if parameter.ranks]
    found, forms = [], list(itertools.product(RANKS, KINDS))
    for form in forms if names else [(1, kind) for kind in KINDS]:
        found.append(_call(entry, dict.fromkeys(names, form), form[1], {}))
    for first, rest in list(zip(forms, forms[4:] + forms[:4]))[::2] if len(names) > 1 else ():
        found.append(_call(entry, {name: first if name == names[0] else rest for name in names}, float, {}))
    examples = [(name, text) for name, parameter in entry.parameters.items() for text in parameter.examples]
    needed = [name for name in names if entry.parameters[name].passing == "required"]
    every = dict(reversed(examples))
    for turn, settings in enumerate([*(dict([pair]) for pair in examples), every, {}]):
        for step, rank in enumerate(entry.parameters[needed[0]].ranks if needed else [1, 1, 1]):
            kind = KINDS[(turn + step) % 3]
            operands = {name: (rank, _nearest(kind, entry.parameters[name].kinds)) for name in needed}
            found.append(_call(entry, operands, operands[needed[0]][1] if needed else kind, settings))
    if entry.name == "array.item":
        found += [replace(call, text="a0[:1].item()") for call in found if call.operands[0][0] == 1]
    return list(dict.fromkeys(found))


def _nearest(kind, kinds):
    return kind if kind in kinds else kinds[-1]


def array(rng, rank, kind, layout, edges):
    """An operand. `layout` is "contiguous", "empty", "strided", "Fortran" or "list"."""
    shape = _SHAPES[rank]
    shape = (0, *shape[1:]) if layout == "empty" and rank else shape
    if kind is float:
        values = rng.choice(_FLOATS, shape) if edges else rng.uniform(0.1, 0.9, shape)
    else:
        values = rng.integers(-3, 4, shape) if edges else rng.integers(1, 9, shape)
    values = np.asarray(values if kind is not bool else values % 2, kind)
    if layout == "list" or not rank:
        return values[()] if layout in ("strided", "Fortran") else values.tolist()
    if layout == "strided":
        return np.repeat(values[::-1], 2, axis=-1)[::-1, ..., ::2] if rank > 1 else np.repeat(values, 2)[::2]
    return np.asfortranarray(values) if layout == "Fortran" else values
