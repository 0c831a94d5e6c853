"""Lowering statements."""

import ast
import functools
import sys
from collections.abc import Callable
from typing import NoReturn, cast

from jlayer_py.compiler import ir
from jlayer_py.compiler.analysis.liveness import Names, names_read
from jlayer_py.compiler.frontend.emit import flow, loops, scalars
from jlayer_py.compiler.frontend.emit.function import Function
from jlayer_py.compiler.frontend.emit.merging import parts_of
from jlayer_py.compiler.frontend.emit.objects import (
    OUTERMOST,
    Array,
    Comprehension,
    RecordAt,
    RecordValue,
    View,
)
from jlayer_py.compiler.frontend.emit.values import (
    FALSE,
    NONE,
    TRUE,
    Conflict,
    Const,
    Items,
    Num,
    Unsupported,
    Value,
    as_test,
)
from jlayer_py.compiler.frontend.lower import (
    arrays,
    assigning,
    attributes,
    calls,
    dataframes,
    either,
    export,
    expressions,
    indexing,
    iteration,
    known,
    library,
    lists,
    names,
    operators,
    results,
)
from jlayer_py.storage.sums import SHORTEST


def block(fn: Function, body: list[ast.stmt]) -> None:
    for statement in body:
        with expressions.located(fn, statement):
            _statement(fn, statement)


def _statement(fn: Function, node: ast.stmt) -> None:
    evaluate, scope = expressions.evaluate, fn.scope
    match node:
        case ast.Expr(ast.Constant()) | ast.Pass() | ast.Global() | ast.AnnAssign(value=None):
            pass
        case ast.Expr(value):
            evaluate(fn, value)
        case ast.Assign(targets, value):
            result = evaluate(fn, value)
            result = arrays.settled(fn, result) if len(targets) > 1 or isinstance(result, tuple) else result
            _drop_dead_views(fn, scope.live.after[node] | names_read(*targets))
            _assign_each(fn, targets, (result,) * len(targets))
        case ast.AnnAssign(target, _, value) if value:
            assign(fn, target, evaluate(fn, value))
        case ast.AugAssign():
            _update(fn, node)
        case ast.If(test, body, orelse):
            condition, keep = expressions.test(fn, test), _keeps(fn, scope.live.after[node])
            flow.branch(fn, condition, lambda: block(fn, body), lambda: block(fn, orelse), keep)
        case ast.For() | ast.While():
            _loop(fn, node)
        case ast.Break() | ast.Continue():
            scope.loops[-1][isinstance(node, ast.Continue)].jump()
        case ast.Return(value):
            result = expressions.optional(fn, value)
            only = (
                isinstance(scope.node, ast.FunctionDef)
                and node is scope.node.body[-1]
                and not scope.returns[0].is_used
            )
            if fn.running and scope.caller is OUTERMOST and not only:
                result = results.snapshot(fn, result)
            scope.returns[0].jump(result if only else arrays.settled(fn, result))
        case ast.Raise(error, None) if error:
            raise_error(fn, error)
        case ast.Assert(test, message) if __debug__:
            flow.branch(fn, expressions.test(fn, test), lambda: None, lambda: fail_assertion(fn, message))
        case ast.Assert():
            pass
        case ast.Match(subject, cases):
            result = arrays.settled(fn, evaluate(fn, subject))
            result = fn.let("subject", result) if isinstance(result, Num) else result
            _match(fn, result, cases, _keeps(fn, scope.live.after[node]))
        case ast.Import([ast.alias("math" | "numpy" as name, alias)]):
            names.bind(fn, alias or name, Const(sys.modules[name]))
        case ast.FunctionDef(name, decorator_list=[]):
            names.bind(fn, name, expressions.closure(fn, node))
        case _:
            raise Unsupported(f"a `{ast.unparse(node).split()[0].rstrip(':')}` statement")


def _keeps(fn: Function, live: Names) -> flow.Keep:
    """Whether a variable is still needed. Those with a space in the name are the compiler's own."""
    scope = fn.scope
    return lambda key: key[0] is not scope or key[1] in live or key[1] in scope.live.captured or " " in key[1]


def _drop_dead_views(fn: Function, live: Names) -> None:
    """Forget the names of vectors and records that are not read again, so that assigning copies nothing."""
    keep = _keeps(fn, live)
    fn.env = {
        key: value
        for key, value in fn.env.items()
        if keep(key) or not (isinstance(value, RecordAt) or getattr(value, "role", None) == "live")
    }


def _assign_each(fn: Function, targets: list[ast.expr], values: tuple[Value, ...]) -> None:
    """Values wait for their turn among the variables, since an earlier assignment may affect them."""
    waiting = fn.scope, f"values for {id(targets)}"
    for target in targets:
        fn.env[waiting] = values[1:]
        assign(fn, target.value if isinstance(target, ast.Starred) else target, values[0])
        if isinstance(rest := fn.env.pop(waiting), Conflict):
            raise Unsupported(f"a value that is being assigned {rest.reason}")
        values = cast("tuple[Value, ...]", rest)


def assign(fn: Function, target: ast.expr, value: Value) -> None:
    match target:
        case ast.Name(name):
            names.bind(fn, name, value)
        case ast.Attribute(holder, name):
            value, owner = expressions.in_order(fn, [holder], value)
            attributes.write(fn, owner, names.mangled(fn, name), value)
        case ast.Subscript(holder, key):
            value, owner, item = expressions.in_order(fn, [holder, key], value)
            _write_item(fn, owner, item, value)
        case ast.Tuple(parts) | ast.List(parts):
            _assign_each(fn, parts, _shares(fn, parts, value))


def _shares(fn: Function, targets: list[ast.expr], value: Value) -> tuple[Value, ...]:
    """What each of the targets of an unpacking gets."""
    star = next((index for index, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    items: tuple[Value, ...] = arrays.settled(
        fn, lists.unpacked(fn, value, len(targets) if star is None else None)
    )
    if star is None:
        return items
    end = len(items) - (len(targets) - star - 1)
    if end < star:
        fn.fail(ValueError("not enough values to unpack"))
    return *items[:star], lists.list_of(fn, items[star:end], targets[star]), *items[end:]


def _write_item(fn: Function, holder: Value, key: Value, value: Value) -> None:
    holder = either.as_array(fn, flow.solid(fn, holder))
    if not isinstance(holder, Array):
        raise Unsupported("assigning to an item of this kind of object")
    value = dataframes.beside(fn, holder, value, whole=key in (indexing.WHOLE, indexing.ELLIPSIS))
    indexing.write(fn, holder, expressions.plain_key(fn, key), value)


def _update(fn: Function, node: ast.AugAssign) -> None:
    write: Callable[[Value], None]
    match node.target:
        case ast.Name(name):
            old, write = names.read(fn, name), functools.partial(names.bind, fn, name)
        case ast.Attribute(holder, name):
            owner, name = expressions.evaluate(fn, holder), names.mangled(fn, name)
            old, write = (
                attributes.read(fn, owner, name),
                functools.partial(attributes.write, fn, owner, name),
            )
        case ast.Subscript(holder, key):
            owner, item = (arrays.settled(fn, part) for part in expressions.in_order(fn, [holder, key]))
            old, write = (
                expressions.subscript(fn, owner, item),
                functools.partial(_write_item, fn, owner, item),
            )
    if isinstance(old, Num) and _may_be_an_array(fn, old):
        raise Unsupported("changing an array without axes in place")
    old, operand = expressions.in_order(fn, [node.value], flow.solid(fn, old))
    op = operators.SYMBOLS[type(node.op)]

    def change(old: Value, operand: Value) -> None:
        if isinstance(node.target, ast.Name) and isinstance(old, Num):
            write(old)  # if it might have been an array, that memory is now free
        _change(fn, op, old, operand, write, is_new)

    is_new = isinstance(node.target, ast.Subscript) and isinstance(old, Array) and _is_copy(owner, item)
    is_new |= isinstance(node.target, ast.Attribute) and isinstance(owner, View) and bool(owner.member)
    if either.among([old, operand]):
        either.split(fn, change, old, operand)
    else:
        _change(fn, op, old, operand, write, is_new)


def _is_copy(holder: Value, key: Value) -> bool:
    """Whether `holder[key]` is a new array, which `+=` has to write back."""
    return isinstance(holder, Array) and (holder.role == "live" or indexing.is_fancy(key))


def _may_be_an_array(fn: Function, number: Num) -> bool:
    """Whether `number` may stand for an array without axes, whose change in place another name would see."""
    if number.origin in fn.found.without_axes:
        return True
    shared = fn.found.has_chosen and sum(part is number for part in parts_of(tuple(fn.env.values()))) > 1
    return bool(number.numpy) and (fn.found.has_boxed or shared)


def _change(
    fn: Function, op: str, old: Value, operand: Value, write: Callable[[Value], None], is_new: bool
) -> None:
    """`old op= operand`, where `write` stores a value in the place of `old`."""
    has_own = isinstance(old, RecordAt | RecordValue) and any(
        name.startswith("__i") and name[3:-2] in operators.SPECIAL.values()
        for name in dir(known.class_of(fn, old))
    )
    if isinstance(old, Items) or getattr(old, "role", None) == "list" or has_own:
        raise Unsupported(f"{op}= on this kind of value")
    regrouped = _regrouped(fn, old, operand) if fn.scope.helper.function is library.builtin_sum else None
    new = regrouped or operators.binary(fn, op, old, operand)
    if fn.scope.in_library:
        write(arrays.settled(fn, new))
        return
    if isinstance(old, Array) and old.role != "live" and old.numpy and not old.renews:
        if not isinstance(new, Array) or arrays.sample(new).kind is not arrays.sample(old).kind:
            raise Unsupported(f"{op}= would change the type of an array")
    if is_new or not isinstance(old, Array):
        write(new)
    else:
        flow.branch(fn, as_test(old.renews), lambda: write(new), lambda: assigning.assign(fn, old, new))


def _regrouped(fn: Function, total: Value, term: Value) -> Num | None:
    """A step of a float sum in the library, if that can have enough terms to be grouped."""
    items = fn.scope.first_argument
    # Which of several loops are written out depends on the layout of links, and a result must not.
    if isinstance(items, Comprehension) and len(items.node.generators) > 1:
        return None
    # A sum that may be one of ints has to stay exact.
    if isinstance(total, Num) and isinstance(term, Num) and not (total.flag("whole") and term.flag("whole")):
        if len(fn.loops) > fn.scope.depth and fn.loops[-1] >= SHORTEST:
            code = ir.op("add_regrouped", scalars.as_float(total), scalars.as_float(term))
            return scalars.arithmetic(fn, "+", total, term).but(code=code, known=None)
    return None


def _items(fn: Function, node: ast.expr) -> Value:
    """What a `for` loops over. Its body may write, so an array expression is computed first."""
    if fn.scope.in_library:
        return expressions.evaluate(fn, node)
    if (
        isinstance(node, ast.Call)
        and getattr(node.func, "id", "") in ("enumerate", "reversed", "zip")
        and not node.keywords
    ):
        if not any(isinstance(arg, ast.Starred) for arg in node.args):
            callee = expressions.evaluate(fn, node.func)
            return calls.call(fn, callee, *(_items(fn, arg) for arg in node.args))
    items = expressions.evaluate(fn, node)
    return arrays.settled(fn, items) if getattr(items, "reads", None) or _has_rows(items) else items


def _has_rows(items: Value) -> bool:
    return isinstance(items, Array) and len(items.shape) > 1


def _loop(fn: Function, node: ast.For | ast.While) -> None:
    scope = fn.scope
    at_head, end = _keeps(fn, scope.live.head[node]), flow.Junction(fn, "broke")

    def step() -> None:
        following = flow.Junction(fn, "continued")
        scope.loops.append((end, following))
        try:
            following.run(fn, lambda: block(fn, node.body), at_head)
        finally:
            scope.loops.pop()

    def item_step(item: Value) -> None:
        assign(fn, node.target, item)  # type: ignore[union-attr]
        step()

    def while_step(test: ast.expr, done: flow.Junction) -> None:
        flow.branch(fn, expressions.test(fn, test), lambda: None, lambda: done.jump())
        step()

    def whole() -> None:
        items = _items(fn, node.iter) if isinstance(node, ast.For) else NONE
        fn.env = {key: value for key, value in fn.env.items() if at_head(key)}
        if isinstance(node, ast.For):
            iteration.each(
                fn,
                items,
                item_step,
                getattr(node.target, "id", "i") if getattr(items, "reusable", 0) else "i",
            )
        else:
            done = flow.Junction(fn, "finished")
            done.run(fn, lambda: loops.forever(fn, lambda: while_step(node.test, done)), lambda key: True)
        block(fn, node.orelse)

    before, after = set(fn.env), _keeps(fn, scope.live.after[node])
    end.run(fn, whole, lambda key: after(key) and (key[0] is scope and " " not in key[1] or key in before))


def _match(fn: Function, subject: Value, cases: list[ast.match_case], keep: flow.Keep) -> None:
    if cases:
        case = cases[0]
        matches = _fits(fn, case.pattern, subject)
        if guard := case.guard:
            matches = flow.branch(fn, matches, lambda: expressions.test(fn, guard), lambda: FALSE)
        flow.branch(
            fn, matches, lambda: block(fn, case.body), lambda: _match(fn, subject, cases[1:], keep), keep
        )


def _fits(fn: Function, pattern: ast.pattern, value: Value) -> Num:
    match pattern:
        case ast.MatchValue(expected):
            return operators.equal(fn, value, expressions.evaluate(fn, expected))
        case ast.MatchSingleton(None):
            return operators.identical(fn, value, NONE)
        case ast.MatchSingleton(expected) if isinstance(value, Num | Const):
            return operators.identical(fn, value, TRUE if expected else FALSE)
        case ast.MatchAs(inner, name):
            matches = _fits(fn, inner, value) if inner else TRUE
            if name:
                flow.branch(fn, matches, lambda: names.bind(fn, name, value), lambda: None)
            return matches
        case ast.MatchOr(options):
            matches = FALSE
            for option in options:
                matches = flow.branch(fn, matches, lambda: TRUE, functools.partial(_fits, fn, option, value))
            return matches
        case ast.MatchSequence(parts) if isinstance(value, tuple | Num):
            if not any(isinstance(part, ast.MatchStar) for part in parts):
                if isinstance(value, Num) or len(value) != len(parts):
                    return FALSE
                return scalars.both(*(_fits(fn, part, item) for part, item in zip(parts, value)))
    raise Unsupported("this kind of pattern")


def raise_error(fn: Function, node: ast.expr) -> NoReturn:
    call = node if isinstance(node, ast.Call) else None
    cls = expressions.evaluate(fn, call.func if call else node)
    if not (
        isinstance(cls, Const) and isinstance(cls.value, type) and issubclass(cls.value, BaseException)
    ) or (call and call.keywords):
        raise Unsupported("raise needs an exception class, or a call of one without keywords")
    export.raise_with(fn, cls.value, tuple(expressions.in_order(fn, call.args if call else [])))


def fail_assertion(fn: Function, message: ast.expr | None) -> NoReturn:
    export.raise_with(fn, AssertionError, (expressions.evaluate(fn, message),) if message else ())
