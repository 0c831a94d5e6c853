"""Small dicts and sets. A lookup compares the key with each of theirs."""

from jlayer_py.compiler.frontend.emit import flow, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import Outside
from jlayer_py.compiler.frontend.emit.values import NONE, Const, Num, Unsupported, Value
from jlayer_py.compiler.frontend.lower import export, known, operators


def item(fn: Function, holder: Value, key: Value) -> Value:
    """`holder[key]`."""
    known = key.value if isinstance(key, Const) else getattr(key, "known", None)
    if isinstance(holder, Outside) and known is not None:
        guards, name = fn.guards, fn.guards.constant(known)
        actual = guards.value(holder.variable)
        in_tuple = (
            isinstance(actual, tuple) and isinstance(known, int) and -len(actual) <= known < len(actual)
        )
        if in_tuple or (isinstance(actual, dict) and guards.holds(f"{name} in {holder.variable}")):
            return fn.lift(f"{holder.variable}[{name}]", str(known))
    return get(fn, holder, key, None)


def get(fn: Function, holder: Value, key: Value, default: Value | None = NONE, /) -> Value:
    """`holder.get(key, default)`. Without even None for a default, a missing key raises."""
    table = known.spelt_out(fn, holder)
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
    assert default is not None
    return default
