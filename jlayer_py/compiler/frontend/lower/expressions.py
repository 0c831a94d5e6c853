"""Lowering expressions."""

import ast
import contextlib
from collections.abc import Callable, Iterator, Sequence

from jlayer_py.compiler.frontend.emit import flow, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.objects import (
    Array,
    Closure,
    Comprehension,
    Keywords,
    LayerRef,
    RecordValue,
    Series,
    Slice,
    Table,
    Text,
)
from jlayer_py.compiler.frontend.emit.values import FALSE, NONE, TRUE, Const, Items, Num, Unsupported, Value
from jlayer_py.compiler.frontend.lower import (
    arrays,
    attributes,
    calls,
    dataframes,
    dicts,
    displays,
    either,
    indexing,
    iteration,
    known,
    layers,
    lists,
    lookup,
    names,
    operators,
    outside,
    outside_lists,
    rebinding,
)
from jlayer_py.errors import Line
from jlayer_py.unit.source import source_lines

#: These read a whole list once and in order, so it need not be made.
_READ_ALL = (Const(min), Const(max), Const(sum))


@contextlib.contextmanager
def located(fn: Function, node: ast.stmt | ast.expr) -> Iterator[None]:
    """Attribute what is written, and what cannot be, to the line of `node`."""
    outer = fn.line
    if not fn.scope.in_library:
        function = fn.scope.helper.function
        if outer is None or (outer.number, outer.file) != (node.lineno, function.__code__.co_filename):
            fn.line = Line(
                function.__code__.co_filename, node.lineno, source_lines(function)[node.lineno - 1].strip()
            )
    try:
        yield
    except Unsupported as error:
        error.line = error.line or fn.line
        raise
    finally:
        fn.line = outer


def evaluate(fn: Function, node: ast.expr) -> Value:
    with located(fn, node):
        return _evaluate(fn, node)


def _evaluate(fn: Function, node: ast.expr) -> Value:
    match node:
        case ast.Constant(value):
            return known.constant(value)
        case ast.Name(name):
            return names.read(fn, name)
        case ast.Attribute(value, name):
            return attributes.read(fn, evaluate(fn, value), names.mangled(fn, name))
        case ast.Subscript(value, ast.Constant(int(index))) if type(index) is int:
            holder = evaluate(fn, value)
            return outside_lists.item_of_mixed_list(fn, holder, index) or subscript(
                fn, holder, known.constant(index)
            )
        case ast.Subscript(value, key):
            return subscript(fn, *in_order(fn, [value, key]))
        case ast.Slice():
            return Slice(*(optional(fn, part) for part in (node.lower, node.upper, node.step)))
        case ast.BinOp(left, op, right):
            a, b = in_order(fn, [left, right])
            return operators.binary(fn, operators.SYMBOLS[type(op)], a, b, node)
        case ast.UnaryOp(ast.Not(), operand):
            return scalars.negation(test(fn, operand))
        case ast.UnaryOp(op, operand):
            return operators.unary(fn, operators.SYMBOLS[type(op)], evaluate(fn, operand))
        case ast.BoolOp(op, values):
            return _short_circuit(fn, isinstance(op, ast.And), values, evaluate)
        case ast.Compare(left, [op], [right]):
            return operators.compare(fn, op, *in_order(fn, [left, right]))
        case ast.Compare(left, ops, rights):
            return _chain(fn, evaluate(fn, left), ops, rights)
        case ast.IfExp(condition, yes, no):
            return flow.branch(fn, test(fn, condition), lambda: _settled(fn, yes), lambda: _settled(fn, no))
        case ast.Tuple(items):
            return tuple(in_order(fn, items))
        case ast.Set(items):
            return Table(arrays.settled(fn, tuple(in_order(fn, items))))
        case ast.Dict(keys, values) if all(keys):
            entries = arrays.settled(
                fn, tuple(in_order(fn, [part for pair in zip(keys, values) for part in pair if part]))
            )
            return Table(entries[::2], entries[1::2])
        case ast.List(items):
            return lists.list_of(fn, tuple(in_order(fn, items)), node)
        case ast.GeneratorExp() | ast.ListComp():
            lazy = Comprehension(node, fn.scope, iteration.started(fn, evaluate(fn, node.generators[0].iter)))
            return lazy if isinstance(node, ast.GeneratorExp) else lists.collected(fn, lazy, node)
        case ast.Call():
            return _call(fn, node)
        case ast.Lambda():
            return closure(fn, node)
        case ast.NamedExpr(ast.Name(name), value):
            names.bind(fn, name, evaluate(fn, value))
            return names.read(fn, name)
        case ast.JoinedStr(parts):
            return Text(tuple(evaluate(fn, part) for part in parts))
        case ast.FormattedValue(value, conversion, spec):
            return evaluate(fn, value), Const(conversion), optional(fn, spec)
    raise Unsupported(f"a {type(node).__name__} expression")


def optional(fn: Function, node: ast.expr | None) -> Value:
    return NONE if node is None else evaluate(fn, node)


def _settled(fn: Function, node: ast.expr) -> Value:
    return arrays.settled(fn, evaluate(fn, node))


def in_order(fn: Function, nodes: Sequence[ast.expr], *earlier: Value) -> list[Value]:
    """The `earlier` values, then those of `nodes` from left to right.

    A pending array is computed before a later operand can change it.
    """
    values: list[Value] = []
    pending, marks = [], []

    def add(*new: Value) -> None:
        for value in new:
            if arrays.pending_in(value):
                pending.append((len(values), fn.place(), len(fn.accesses), fn.env))
            values.append(value)
            marks.append(len(fn.events))

    add(*earlier)
    for node in nodes:
        if isinstance(node, ast.Starred):
            add(*lists.unpacked(fn, evaluate(fn, node.value)))
        else:
            add(evaluate(fn, node))
    for value, mark in zip(values, marks):
        rebinding.require_unassigned(fn, value, mark)
        attributes.require_unchanged(fn, value, mark)
    for index, place, mark, env in pending:
        if any(iteration.overwritten(fn, array, mark) for array in arrays.pending_in(values[index])):
            now, fn.env = fn.env, dict(env)
            with fn.into(place):
                values[index] = arrays.settled(fn, values[index])
            fn.env = now
            if arrays.pending_in(values[index]):
                raise Unsupported("a later operand changes what an iterator is over; put that in a variable")
    return values


def test(fn: Function, node: ast.expr) -> Num:
    """The truth of an expression."""
    if isinstance(node, ast.BoolOp):
        return arrays.number(fn, _short_circuit(fn, isinstance(node.op, ast.And), node.values, test))
    with located(fn, node):
        return operators.truth(fn, _evaluate(fn, node)).bare()


def _short_circuit(
    fn: Function, conjunction: bool, nodes: Sequence[ast.expr], lower: Callable[[Function, ast.expr], Value]
) -> Value:
    first = lower(fn, nodes[0])
    if len(nodes) == 1:
        return first
    first = arrays.settled(fn, first)
    first = fn.let("test", first) if isinstance(first, Num) and first.kind is not bool else first
    decided = (
        (FALSE if conjunction else TRUE).but(numpy=first.numpy)
        if isinstance(first, Num) and first.kind is bool
        else first
    )
    arms = [
        lambda: arrays.settled(fn, _short_circuit(fn, conjunction, nodes[1:], lower)),
        lambda: decided if conjunction else flow.solid(fn, decided),
    ]
    return flow.branch(fn, operators.truth(fn, first), arms[not conjunction], arms[conjunction])


def _chain(fn: Function, left: Value, ops: Sequence[ast.cmpop], nodes: Sequence[ast.expr]) -> Value:
    right = evaluate(fn, nodes[0])
    right = fn.let("middle", right) if isinstance(right, Num) and len(ops) > 1 else right
    result = operators.truth(fn, operators.compare(fn, ops[0], left, right))
    if len(ops) == 1:
        return result
    failed = FALSE.but(numpy=result.numpy)
    return flow.branch(fn, result, lambda: _chain(fn, right, ops[1:], nodes[1:]), lambda: failed)


def _call(fn: Function, node: ast.Call) -> Value:
    operands = [*node.args, *(keyword.value for keyword in node.keywords)]
    callee = evaluate(fn, node.func)
    # A function that the library names itself needs no check. One that the user gave it, as a key, does.
    is_variable = isinstance(node.func, ast.Name) and names.key_of(fn, node.func.id)
    if fn.scope.in_library and isinstance(callee, Const) and not is_variable:
        callee = lookup.callee_for(callee.value, trusted=True)
    if len(operands) == 1 and isinstance(listed := operands[0], ast.ListComp) and callee in _READ_ALL:
        operands = [ast.copy_location(ast.GeneratorExp(listed.elt, listed.generators), listed)]
    callee, *values = in_order(fn, operands, callee)
    count, keywords = len(values) - len(node.keywords), dict[str, Value]()
    for keyword, value in zip(node.keywords, values[count:]):
        if keyword.arg:
            keywords[keyword.arg] = value
        elif isinstance(value, Keywords):
            keywords |= value.values
        else:
            raise Unsupported("** in a call")
    return calls.call(fn, callee, *values[:count], **keywords)


def closure(fn: Function, node: ast.FunctionDef | ast.Lambda) -> Closure:
    spec = node.args
    pairs = [
        *zip((spec.posonlyargs + spec.args)[::-1], spec.defaults[::-1]),
        *zip(spec.kwonlyargs, spec.kw_defaults),
    ]
    return Closure(
        node, fn.scope, {parameter.arg: _settled(fn, value) for parameter, value in pairs if value}
    )


def subscript(fn: Function, value: Value, key: Value) -> Value:
    value, key = either.as_array(fn, flow.solid(fn, value)), plain_key(fn, key)
    if (item := dataframes.item_of_series(fn, value, key)) is not None:
        return item
    if isinstance(value, Array):
        return indexing.read(fn, value, key)
    if isinstance(value, tuple):
        return indexing.of_tuple(fn, value, key)
    if isinstance(value, RecordValue) and isinstance(key, Const) and isinstance(key.value, str):
        return attributes.read(fn, value, key.value)
    if isinstance(value, RecordValue) and isinstance(value.members[0], Array):
        return RecordValue(value.record, tuple(subscript(fn, member, key) for member in value.members))
    if isinstance(value, LayerRef):
        return outside.selection(fn, value, key) or layers.select(fn, value, key)
    if isinstance(value, Series) and value.reusable:
        return indexing.read(fn, iteration.as_view(fn, value), key)
    return dicts.item(fn, value, key)


def plain_key(fn: Function, key: Value) -> Value:
    """A subscript, with any `slice` object or row that is a tuple spelt out."""
    if isinstance(key, Items):
        return displays.listed(fn, key)
    if isinstance(key, Array) and key.role == "list" and key.nesting[:1] == (tuple,):
        return plain_key(fn, lists.unpacked(fn, key))
    if isinstance(key, Const) and isinstance(key.value, slice):
        return Slice(*map(known.constant, (key.value.start, key.value.stop, key.value.step)))
    return tuple(plain_key(fn, part) for part in key) if isinstance(key, tuple) else flow.solid(fn, key)
