"""LLVM's instructions for the expressions of the IR."""

import abc
import re
import struct
from collections.abc import Iterable

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.llvm import expansions, host, philox
from jlayer_py.compiler.llvm.target import Target
from jlayer_py.storage.sums import PARTS

_ON_INTEGERS = {
    "+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "ashr",
    "add_wrapping": "add", "sub_wrapping": "sub", "mul_wrapping": "mul", "quotient": "udiv",
    "remainder": "urem",    "signed_quotient": "sdiv", "signed_remainder": "srem", "outside": "icmp uge",
}  # fmt: skip
# A call of C's fmod would not do: LLVM takes it never to give NaN for an argument that is not infinite.
_ON_FLOATS = {
    "+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv", "fmod": "frem", "negative": "fneg",
}  # fmt: skip
_ORDERS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_RARELY = '!{!"branch_weights", i32 1, i32 2000}'


def type_name(kind: ir.Type) -> str:
    if isinstance(kind, ir.Lanes):
        return f"<{kind.count} x {type_name(kind.each)}>"
    return "ptr" if isinstance(kind, ir.Pointer) else "double" if kind is ir.FLOAT else f"i{kind.bits}"


def overloaded(kind: ir.Type) -> str:
    """How the name of an intrinsic ends for this type."""
    if isinstance(kind, ir.Lanes):
        return f"v{kind.count}{overloaded(kind.each)}"
    return "f64" if kind is ir.FLOAT else type_name(kind)


def element_of(pointer: ir.Expr) -> tuple[np.dtype[np.generic], str]:
    """The dtype that a pointer leads to, and LLVM's name for it."""
    assert isinstance(pointer.type, ir.Pointer)
    dtype = np.dtype(pointer.type.element)
    return dtype, {"float32": "float", "float64": "double"}.get(
        pointer.type.element, f"i{8 * dtype.itemsize}"
    )


def constant(kind: str, values: Iterable[object]) -> str:
    """A vector of these values, without its type."""
    return f"<{', '.join(f'{kind} {value}' for value in values)}>"


class Instructions(abc.ABC):
    """Writes one function. A value is the text of an operand, without its type."""

    def __init__(self, target: Target) -> None:
        self.target = target
        #: The function's stack memory, the rest of its body, and what the module needs besides.
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self.metadata: dict[str, int] = {}
        self.slots: dict[ir.Var, str] = {}
        #: The nodes of this statement that have been evaluated. An expansion uses some many times.
        self.known: dict[int, tuple[ir.Expr, str]] = {}
        self.count, self.current = 0, ""

    @abc.abstractmethod
    def load(self, code: ir.Load) -> str: ...

    @abc.abstractmethod
    def store(self, node: ir.Store) -> None: ...

    def fresh(self, prefix: str = "%v") -> str:
        self.count += 1
        return f"{prefix}{self.count}"

    def put(self, instruction: str) -> str:
        self.lines.append(f"{(value := self.fresh())} = {instruction}")
        return value

    def start(self, label: str) -> None:
        self.current = label
        self.lines.append(f"{label}:")

    def node(self, text: str) -> str:
        """A reference to a piece of metadata."""
        return f"!{self.metadata.setdefault(text, len(self.metadata))}"

    def slot(self, variable: ir.Var) -> str:
        """The stack memory of a variable. LLVM moves it into registers."""
        if variable not in self.slots:
            self.slots[variable] = self.fresh()
            self.entry.append(f"{self.slots[variable]} = alloca {type_name(variable.type)}")
        return self.slots[variable]

    def typed(self, code: ir.Expr) -> str:
        return f"{type_name(code.type)} {self.value(code)}"

    def value(self, code: ir.Expr) -> str:
        if isinstance(code, ir.Literal):
            return (
                f"0x{struct.pack('>d', code.value).hex()}" if code.type is ir.FLOAT else str(int(code.value))
            )
        if id(code) not in self.known:
            self.known[id(code)] = code, self._evaluate(code)
        return self.known[id(code)][1]

    def _evaluate(self, code: ir.Expr) -> str:
        if isinstance(code, ir.Var):
            return self.put(f"load {type_name(code.type)}, ptr {self.slot(code)}")
        if isinstance(code, ir.Load):
            return self.load(code)
        assert isinstance(code, ir.Op)
        name, args = code.name, code.args
        if name in expansions.ALWAYS:
            return self.value(expansions.ALWAYS[name](*args))
        if name in ir.POLYNOMIALS and self.target.has_fma:
            return self.value(expansions.POLYNOMIALS[name](*args))
        if name == "fmod_near":
            return self.value(ir.op("fmod", *args))
        if name == "philox" and isinstance(half := args[2], ir.Literal):
            return self.value(philox.words(*args[:2])[int(half.value)])
        if isinstance(code.type, ir.Lanes) and not ir.OPERATIONS[name].across:
            tests = args[:1] if name.startswith("branch") else ()
            args = (*tests, *(ir.spread(arg, code.type.count) for arg in args[len(tests) :]))
            code = ir.Op(name, args, code.type)
        if instruction := _instruction(code):
            return self.put(f"{instruction} {type_name(args[0].type)} {', '.join(map(self.value, args))}")
        if name in ir.INSTRUCTIONS:
            return self._call(f"llvm.{name}.{overloaded(code.type)}", type_name(code.type), *args)
        if name in ir.C_FUNCTIONS or name in ir.POLYNOMIALS or name == "long_division":
            return self._lane_by_lane(code)
        return self._across(code) if ir.OPERATIONS[name].across else self._special(code)

    def _lane_by_lane(self, code: ir.Op) -> str:
        """A function that takes single numbers."""
        if not isinstance(code.type, ir.Lanes):
            return self._function(code.name, *map(self.typed, code.args))
        result, kind = "poison", type_name(code.args[0].type.each)
        for lane in range(code.type.count):
            args = (
                f"{kind} {self.put(f'extractelement {self.typed(arg)}, i32 {lane}')}" for arg in code.args
            )
            value = self._function(code.name, *args)
            result = self.put(f"insertelement {type_name(code.type)} {result}, double {value}, i32 {lane}")
        return result

    def _function(self, name: str, *args: str) -> str:
        if name != "long_division":
            return self.call(name.removesuffix("_near"), "double", *args, traits="memory(none) willreturn")
        self.declarations[expansions.LONG_DIVISION] = None
        return self.put(f"call double @long_division({', '.join(args)})")

    def _across(self, code: ir.Op) -> str:
        match code.name, code.args, code.type:
            case "broadcast", [value], ir.Lanes(_, count):
                one = self.put(f"insertelement {type_name(code.type)} poison, {self.typed(value)}, i32 0")
                return self.shuffle(type_name(code.type), one, "poison", [0] * count)
            case "ramp", [first, step], ir.Lanes(_, count):
                steps, firsts = self.typed(ir.spread(step, count)), self.typed(ir.spread(first, count))
                moved = self.put(f"mul {steps}, {constant('i64', range(count))}")
                return self.put(f"add {firsts}, {moved}")
            case "any_lane", [mask], _:
                return self.value(ir.op("lane_bits", mask).ne(0))
            case "lane_bits", [ir.Expr(type=ir.Lanes(_, count)) as mask], _:
                bits = self.put(f"bitcast {self.typed(mask)} to i{count}")
                return bits if count == 64 else self.put(f"zext i{count} {bits} to i64")
            case "first_lane", [value], _:
                return self.put(f"extractelement {self.typed(value)}, i32 0")
        reduction = {"least_lane": "smin", "greatest_lane": "smax"}[code.name]
        name = f"llvm.vector.reduce.{reduction}.{overloaded(code.args[-1].type)}"
        return self._call(name, type_name(code.type), *code.args)

    def shuffle(self, kind: str, first: str, second: str, picks: list[int]) -> str:
        """Some lanes of two vectors of one type, numbered end to end."""
        order = f"<{len(picks)} x i32> {constant('i32', picks)}"
        return self.put(f"shufflevector {kind} {first}, {kind} {second}, {order}")

    def _special(self, code: ir.Op) -> str:
        match code.name, code.args:
            case "not", [value]:
                return self.put(f"icmp eq {self.typed(value)}, zeroinitializer")
            case "min" | "max" as name, [a, b]:
                return self._call(f"llvm.s{name}.{overloaded(a.type)}", type_name(a.type), a, b)
            case "add_overflows" | "sub_overflows" | "mul_overflows" as name, [a, b]:
                kinds = f"{{{type_name(a.type)}, {type_name(code.type)}}}"
                pair = self._call(f"llvm.s{name[:3]}.with.overflow.{overloaded(a.type)}", kinds, a, b)
                return self.put(f"extractvalue {kinds} {pair}, 1")
            case "lowest_bit", [bits]:
                return self._call("llvm.cttz.i64", "i64", bits, ir.expr(True))
            case "part", [number]:
                return self.value(number & PARTS - 1)
            case "select", [*_]:
                return self.put(f"select {', '.join(map(self.typed, code.args))}")
            case "branch" | "branch_rarely" as name, [test, yes, no]:
                return self._branch(test, yes, no, name == "branch_rarely")
            case "convert", [value]:
                instruction = _conversion(value.type.each, code.type.each)
                return self.put(f"{instruction} {self.typed(value)} to {type_name(code.type)}")
            case "reinterpret", [value]:
                return self.put(f"bitcast {self.typed(value)} to {type_name(code.type)}")
            case "stack", [ir.Literal(count)]:
                self.entry.append(
                    f"{(room := self.fresh())} = alloca [{count} x {element_of(code)[1]}], align 64"
                )
                return room
        return self._effect(code)

    def _effect(self, code: ir.Op) -> str:
        match code.name, code.args:
            case "copy_bytes", [target, source, count]:
                ends = (ir.convert(end, ir.BYTES) for end in (target, source))
                return self._call("llvm.memcpy.p0.p0.i64", "void", *ends, count, ir.expr(False))
            case "prefetch", [pointer, index]:
                self.declarations["declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"] = None
                place = self.address(pointer, index, "")
                self.lines.append(f"call void @llvm.prefetch.p0(ptr {place}, i32 0, i32 3, i32 1)")
                return "0"
            case "fetch_add" | "swap" as name, [pointer, index, value]:
                how, place = "xchg" if name == "swap" else "add", self.address(pointer, index)
                return self.put(f"atomicrmw {how} ptr {place}, {self.typed(value)} seq_cst")
            case "ask", [request, *details]:
                self.declarations |= dict.fromkeys((host.ASK, host.ask_with(len(details))))
                given = map(self.typed, (ir.FRAME, ir.NOTES, request, *map(_word, details)))
                return self.put(f"call i64 @ask.{len(details)}({', '.join(given)})")
            case ("call", [function, *args]) | ("draw", [_, function, *args]):
                callee, listed = self.value(ir.convert(function, ir.BYTES)), ", ".join(map(self.typed, args))
                return self.put(f"call {type_name(code.type)} {callee}({listed}) nounwind")
            case "call_kernel", [entry, fuel, *inputs]:
                frame = ir.op("stack", len(inputs), gives=ir.WORDS)
                for slot, value in enumerate(inputs):
                    self.store(ir.Store(frame, ir.expr(slot), _word(value)))
                return self.value(ir.op("call", entry, frame, ir.NOTES, 0, fuel, gives=ir.INT))
            case "anchor", []:
                return self._call("llvm.sideeffect", "void")
            case "clock", []:
                self.declarations[host.CLOCK] = None
                return self.put("call i64 @now()")
            case "give_way", []:
                return self.put(f"sext i32 {self._call(self.target.yield_function, 'i32')} to i64")
        raise ir.Malformed(f"there is no instruction for {ir.show(code)}")

    def _call(self, name: str, result: str, *args: ir.Expr, traits: str = "") -> str:
        return self.call(name, result, *map(self.typed, args), traits=traits)

    def call(self, name: str, result: str, *args: str, traits: str = "", metadata: str = "") -> str:
        """Call a function by its name, on values that are given with their types."""
        types = ", ".join(re.sub(r"^(<.*?>|\S+) .*", r"\1", arg) for arg in args)
        self.declarations[f"declare {result} @{name}({types}) nounwind {traits}"] = None
        call = f"call {result} @{name}({', '.join(args)}){metadata}"
        if result != "void":
            return self.put(call)
        self.lines.append(call)
        return "0"

    def fork(self, test: ir.Expr, rarely: bool = False) -> tuple[str, str]:
        """End this basic block with a branch, and return the labels for true and false."""
        yes, no, weights = self.fresh("b"), self.fresh("b"), f", !prof {self.node(_RARELY)}" if rarely else ""
        self.lines.append(f"br {self.typed(test)}, label %{yes}, label %{no}{weights}")
        return yes, no

    def _branch(self, test: ir.Expr, yes: ir.Expr, no: ir.Expr, rarely: bool) -> str:
        labels, end, incoming = self.fork(test, rarely), self.fresh("b"), []
        before = self.known
        for label, arm in zip(labels, (yes, no)):
            self.known = dict(before)
            self.start(label)
            incoming.append(f"[{self.value(arm)}, %{self.current}]")
            self.lines.append(f"br label %{end}")
        self.known = before
        self.start(end)
        return self.put(f"phi {type_name(yes.type)} {', '.join(incoming)}")

    def address(self, pointer: ir.Expr, index: ir.Expr, promise: str = "inbounds") -> str:
        return self.put(
            f"getelementptr {promise} {element_of(pointer)[1]}, {self.typed(pointer)}, {self.typed(index)}"
        )


def _instruction(code: ir.Op) -> str | None:
    """The one instruction that does an operation on operands of one type, if there is one."""
    kind = code.args[0].type.each if code.args else None
    if code.name in ir.COMPARISONS:
        equality = {"==": "eq", "!=": "ne"}.get(code.name)
        if kind is ir.FLOAT:
            return "fcmp une" if equality == "ne" else f"fcmp o{equality or _ORDERS[code.name]}"
        return f"icmp {equality or ('u' if kind is ir.BOOL else 's') + _ORDERS[code.name]}"
    if code.type is ir.INT and code.name in ("+", "-", "*"):
        return f"{_ON_INTEGERS[code.name]} nsw"
    return (_ON_FLOATS if kind is ir.FLOAT else _ON_INTEGERS).get(code.name)


def _conversion(source: ir.Scalar | ir.Pointer, to: ir.Scalar | ir.Pointer) -> str:
    if isinstance(source, ir.Pointer):
        return "bitcast" if isinstance(to, ir.Pointer) else "ptrtoint"
    if isinstance(to, ir.Pointer):
        return "inttoptr"
    if ir.FLOAT in (source, to):
        return "fptosi" if source is ir.FLOAT else "uitofp" if source is ir.BOOL else "sitofp"
    return "trunc" if to.bits < source.bits else "zext" if source is ir.BOOL else "sext"


def _word(value: ir.Expr) -> ir.Expr:
    return ir.to_bits(value) if value.type is ir.FLOAT else ir.convert(value, ir.INT)
