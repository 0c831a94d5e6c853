"""A kernel as the text of an LLVM module."""

from jlayer_py.compiler import ir
from jlayer_py.compiler.llvm.instructions import type_name
from jlayer_py.compiler.llvm.memory import Memory
from jlayer_py.compiler.llvm.target import Target

# None of these may force a width: LLVM would then print to stderr whenever it cannot comply.
_ONE_LANE, _ROLLED = '"llvm.loop.vectorize.width", i32 1', '"llvm.loop.unroll.disable"'
_ONCE, _TWICE = (f'"llvm.loop.interleave.count", i32 {count}' for count in (1, 2))
_HINTS = {
    ir.Hint.ANY: (),
    ir.Hint.SCALAR: (_ONE_LANE, _ONCE, _ROLLED),
    ir.Hint.LANES: (_ONE_LANE, _ONCE, _ROLLED),
    ir.Hint.VECTOR: (_ONCE, _ROLLED),
    ir.Hint.TWO_VECTORS: (_TWICE, _ROLLED),
    ir.Hint.MASKED: (_ONCE, _ROLLED, '"llvm.loop.vectorize.predicate.enable", i1 true'),
    ir.Hint.UNROLLED: (_ONE_LANE, '"llvm.loop.unroll.full"'),
}


def module_text(body: ir.Body, symbol: str, target: Target, layout: str) -> str:
    """The module in which the C function `symbol(frame, notes, team, fuel)` runs `body`."""
    writer = _Statements(target)
    parameters = [f"{type_name(parameter.type)} %{parameter.name}" for parameter in ir.PARAMETERS]
    writer.lines += [f"store {given}, ptr {writer.slot(p)}" for given, p in zip(parameters, ir.PARAMETERS)]
    writer.body(body)
    # Without the last attribute, LLVM would split the widest registers in two on some processors.
    traits = f'nounwind "min-legal-vector-width"="{target.vector_bits}"'
    function = [f"define i64 @{symbol}({', '.join(parameters)}) {traits} {{", *writer.entry, *writer.lines]
    metadata = (f"!{number} = {text}" for text, number in writer.metadata.items())
    heading = f'target triple = "{target.triple}"\ntarget datalayout = "{layout}"'
    return "\n".join([heading, *writer.declarations, *function, "unreachable\n}", *metadata])


class _Statements(Memory):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        #: The basic block that follows each `Block`.
        self.ends: dict[str, str] = {}

    def body(self, body: ir.Body) -> None:
        for node in ir.flatten(body):
            self.known = {}
            self._statement(node)

    def _go(self, label: str, then: str | None = None) -> None:
        """Jump to `label`, and start the basic block `then`, or else one that nothing leads to."""
        self.lines.append(f"br label %{label}")
        self.start(then or self.fresh("b"))

    def _statement(self, node: ir.Statement) -> None:
        match node:
            case ir.Assign(target, value):
                self.lines.append(f"store {self.typed(value)}, ptr {self.slot(target)}")
            case ir.Store():
                self.store(node)
            case ir.Evaluate(value):
                self.value(value)
            case ir.Return(value):
                self.lines.append(f"ret {self.typed(value)}")
                self.start(self.fresh("b"))
            case ir.Check(bad, failure):
                failed, passed = self.fork(bad, rarely=True)
                self.start(failed)
                self.lines.append(f"ret {self.typed(failure)}")
                self.start(passed)
            case ir.If(test, body, orelse):
                (yes, no), end = self.fork(test, node.rarely), self.fresh("b")
                self.start(yes)
                self.body(body)
                self._go(end, no)
                self.body(orelse)
                self._go(end, end)
            case ir.While(test, body):
                self._go(head := self.fresh("b"), head)
                inside, end = self.fork(test)
                self.start(inside)
                self.body(body)
                self._go(head, end)
            case ir.For():
                self._counted(node)
            case ir.Block(label, body):
                end = self.ends[label] = self.fresh("b")
                self.body(body)
                self._go(end, end)
            case ir.Leave(label):
                self._go(self.ends[label])

    def _counted(self, loop: ir.For) -> None:
        start, stop, step = map(self.value, loop.reads)
        order = "sgt" if isinstance(loop.step, ir.Literal) and loop.step.value < 0 else "slt"
        before, head, latch, end, following = *(self.fresh("b") for _ in range(4)), self.fresh()
        self._go(before, before)
        self.lines.append(
            f"br i1 {self.put(f'icmp {order} i64 {start}, {stop}')}, label %{head}, label %{end}"
        )
        self.start(head)
        index = self.put(f"phi i64 [{start}, %{before}], [{following}, %{latch}]")
        self.lines.append(f"store i64 {index}, ptr {self.slot(loop.index)}")
        self.body(loop.body)
        self._go(latch, latch)
        self.lines.append(f"{following} = add nsw i64 {index}, {step}")
        hints = "".join(f", {self.node(f'!{{!{hint}}}')}" for hint in _HINTS[loop.hint])
        # LLVM knows a loop's metadata by a first operand that refers to itself.
        itself = self.node(f"distinct !{{!{len(self.metadata)}{hints}}}")
        again = self.put(f"icmp {order} i64 {following}, {stop}")
        self.lines.append(f"br i1 {again}, label %{head}, label %{end}, !llvm.loop {itself}")
        self.start(end)
