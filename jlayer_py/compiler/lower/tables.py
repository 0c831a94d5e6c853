"""Small dicts and sets. A lookup compares the key with each of theirs."""

from typing import Any

from jlayer_py.compiler.emit import flow, scalars
from jlayer_py.compiler.emit.function import Function
from jlayer_py.compiler.emit.values import NONE, Const, Num, Unsupported
from jlayer_py.compiler.lower import export, operators, outside
from jlayer_py.compiler.lower.objects import Outside, Table

_LONGEST = 64


def spelt_out(fn: Function, value: Any) -> Table | None:
    """`value` as a `Table`, if it is a dict or a set."""
    if not isinstance(value, Outside):
        return value if isinstance(value, Table) else None
    probes, variable = fn.probes, value.variable
    kind = type(probes.value(variable))
    if kind not in (dict, set, frozenset):
        return None
    if not probes.holds(f"len({variable}) <= {_LONGEST}"):
        raise Unsupported(f"a {kind.__name__} of more than {_LONGEST} keys")
    keys = probes.equal(f"tuple({variable})")
    values = (outside.lift(fn, f"{variable}[{probes.constant(key)}]", "entry") for key in keys)
    return Table(outside.constant(keys), tuple(values) if kind is dict else None)


def item(fn: Function, holder: Any, key: Any) -> Any:
    """`holder[key]`."""
    known = key.value if isinstance(key, Const) else getattr(key, "known", None)
    if isinstance(holder, Outside) and known is not None:
        probes, name = fn.probes, fn.probes.constant(known)
        actual = probes.value(holder.variable)
        in_tuple = (
            isinstance(actual, tuple) and isinstance(known, int) and -len(actual) <= known < len(actual)
        )
        if in_tuple or (isinstance(actual, dict) and probes.holds(f"{name} in {holder.variable}")):
            return outside.lift(fn, f"{holder.variable}[{name}]", str(known))
    return get(fn, holder, key, None)


def get(fn: Function, holder: Any, key: Any, default: Any = NONE, /) -> Any:
    """`holder.get(key, default)`. Without even None for a default, a missing key raises."""
    table = spelt_out(fn, holder)
    if table is None or table.values is None:
        raise Unsupported("indexing this kind of object")
    key = fn.let("key", key) if isinstance(key, Num) else key
    matches = [fn.let("found", operators.equal(fn, key, other)) for other in table.keys]
    if default is None:
        flow.branch(
            fn, scalars.either(*matches), lambda: None, lambda: export.raise_with(fn, KeyError, (key,))
        )
    for match, value in zip(matches, table.values):
        if match.known is not False:
            default = value if default is None else flow.choose(fn, match, value, default)
    return default
