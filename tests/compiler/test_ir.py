"""The IR's printer and verifier."""

import pytest

from jlayer_py.compiler import ir

N, X = ir.Var("n"), ir.Var("x", ir.FLOAT)
ZERO, DONE = ir.expr(0), ir.Return(ir.FUEL)


def test_a_kernel_prints_like_python():
    code = ir.Builder()
    total = code.variable("my total!", 0.0)
    with code.for_(index := code.name("i"), 0, N, hint=ir.Hint.VECTOR), code.if_(~(index < 2)) as otherwise:
        code.assign(total, total + ir.convert(index, ir.FLOAT) * -0.5)
        with code.into(otherwise):
            code.store(ir.FRAME, index + 1, 7, alias_class=3)
    assert ir.listing(code.body).splitlines()[1:] == [
        "    my_total = 0.0",
        "    for i in range(0, n):  # vector",
        "        if not (i < 2):",
        "            my_total = my_total + (convert<float>(i) * -0.5)",
        "        else:",
        "            frame[i + 1]@3 = 7",
    ]


def test_names_never_clash_whatever_the_user_called_things():
    code, hints = ir.Builder(), ["x", "x_2", "x", "x 2", "fuel", "x.2", "2", "", "é", "x_2"]
    names = [code.name(hint).name for hint in hints]
    assert len({*names, "fuel"}) == len(hints) + 1


def test_literals_that_python_takes_for_equal_stay_apart():
    assert len({ir.expr(value) for value in (0, 0.0, -0.0, False, float("nan"), float("nan"))}) == 5


@pytest.mark.parametrize(
    "build",
    [lambda: N + X, lambda: ~N, lambda: ir.select(N, 1, 2), lambda: ir.load(N, 0), lambda: ir.op("sqrt")],
)
def test_an_operation_refuses_operands_of_the_wrong_type(build):
    with pytest.raises(ir.Malformed):
        build()


MALFORMED = {
    "read before it is set": (ir.If(ir.TEAM > 0, (ir.Assign(N, ZERO),)), ir.Return(N)),
    "may be read before": (ir.For(ir.Var("i"), ZERO, ir.TEAM, (ir.Assign(N, ZERO),)), ir.Return(N)),
    "where float is needed": (ir.Assign(X, ir.expr(0.0)), ir.Assign(ir.Var("x"), ZERO), DONE),
    "where bool is needed": (ir.Check(ZERO, ZERO), DONE),
    "where int is needed": (ir.Store(ir.FRAME, ZERO, ir.expr(0.5)), DONE),
    "does not take": (ir.Return(ir.Op("+", (ZERO, ir.expr(0.5)), ir.INT)),),
    "no block out": (ir.Block("out", ()), ir.Leave("out")),
    "without a return": (ir.If(ir.TEAM > 0, (DONE,)),),
    "more than 64 bits": (ir.Return(ir.expr(2**63)),),
    "flat tuple": (ir.Block("out", [DONE]), DONE),
}


@pytest.mark.parametrize("complaint", MALFORMED)
def test_the_verifier_finds_each_kind_of_fault(complaint):
    with pytest.raises(ir.Malformed, match=complaint):
        ir.verify(MALFORMED[complaint])
