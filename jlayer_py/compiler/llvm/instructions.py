"""LLVM's instructions for the expressions of the IR."""

import struct

import numpy as np

from jlayer_py.compiler import ir
from jlayer_py.compiler.llvm import expansions, host
from jlayer_py.compiler.llvm.target import Target

_ON_INTEGERS = {
    "+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "ashr",
    "add_wrapping": "add", "sub_wrapping": "sub", "quotient": "udiv", "remainder": "urem",
    "signed_quotient": "sdiv", "signed_remainder": "srem", "outside": "icmp uge",
}  # fmt: skip
# A call of C's fmod would not do: LLVM takes it never to give NaN for an argument that is not infinite.
_ON_FLOATS = {
    "+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv", "fmod": "frem", "negative": "fneg",
    "add_regrouped": "fadd reassoc nsz",
}  # fmt: skip
_ORDERS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_RARELY = '!{!"branch_weights", i32 1, i32 2000}'


def type_name(kind: ir.Type) -> str:
    return "ptr" if isinstance(kind, ir.Pointer) else "double" if kind is ir.FLOAT else f"i{kind.bits}"


def _element(pointer: ir.Expr) -> tuple[np.dtype[np.generic], str]:
    """The dtype that a pointer leads to, and LLVM's name for it."""
    assert isinstance(pointer.type, ir.Pointer)
    dtype = np.dtype(pointer.type.element)
    return dtype, {"float32": "float", "float64": "double"}.get(
        pointer.type.element, f"i{8 * dtype.itemsize}"
    )


class Instructions:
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
            return self._load(code)
        assert isinstance(code, ir.Op)
        name, args = code.name, code.args
        if name in expansions.ALWAYS:
            return self.value(expansions.ALWAYS[name](*args))
        if name in ir.POLYNOMIALS and self.target.has_fma:
            return self.value(expansions.POLYNOMIALS[name](*args))
        if instruction := _instruction(code):
            return self.put(f"{instruction} {type_name(args[0].type)} {', '.join(map(self.value, args))}")
        if name in ir.INSTRUCTIONS:
            return self._call(f"llvm.{name}.f64", "double", *args)
        if name in ir.C_FUNCTIONS or name in ir.POLYNOMIALS:
            return self._call(name.removesuffix("_near"), "double", *args, traits="memory(none) willreturn")
        return self._special(code)

    def _special(self, code: ir.Op) -> str:
        match code.name, code.args:
            case "not", [value]:
                return self.put(f"xor {self.typed(value)}, true")
            case "min" | "max" as name, [a, b]:
                return self._call(f"llvm.s{name}.i64", "i64", a, b)
            case "add_overflows" | "sub_overflows" | "mul_overflows" as name, [a, b]:
                pair = self._call(f"llvm.s{name[:3]}.with.overflow.i64", "{i64, i1}", a, b)
                return self.put(f"extractvalue {{i64, i1}} {pair}, 1")
            case "long_division", [a, b]:
                self.declarations[expansions.LONG_DIVISION] = None
                return self.put(f"call double @long_division({self.typed(a)}, {self.typed(b)})")
            case "select", [*_]:
                return self.put(f"select {', '.join(map(self.typed, code.args))}")
            case "branch" | "branch_rarely" as name, [test, yes, no]:
                return self._branch(test, yes, no, name == "branch_rarely")
            case "convert", [value]:
                instruction = _conversion(value.type, code.type)
                return self.put(f"{instruction} {self.typed(value)} to {type_name(code.type)}")
            case "reinterpret", [value]:
                return self.put(f"bitcast {self.typed(value)} to {type_name(code.type)}")
            case "stack", [ir.Literal(count)]:
                self.entry.append(
                    f"{(room := self.fresh())} = alloca [{count} x {_element(code)[1]}], align 64"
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
                place = self._address(pointer, index, "")
                self.lines.append(f"call void @llvm.prefetch.p0(ptr {place}, i32 0, i32 3, i32 1)")
                return "0"
            case "fetch_add" | "swap" as name, [pointer, index, value]:
                how, place = "xchg" if name == "swap" else "add", self._address(pointer, index)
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
        types = ", ".join(type_name(arg.type) for arg in args)
        self.declarations[f"declare {result} @{name}({types}) nounwind {traits}"] = None
        call = f"call {result} @{name}({', '.join(map(self.typed, args))})"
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

    def _address(self, pointer: ir.Expr, index: ir.Expr, promise: str = "inbounds") -> str:
        return self.put(
            f"getelementptr {promise} {_element(pointer)[1]}, {self.typed(pointer)}, {self.typed(index)}"
        )

    def _aliasing(self, alias_class: int) -> str:
        if not alias_class:
            return ""
        root = self.node('!{!"memory"}')
        kind = self.node(f'!{{!"class {alias_class}", {root}, i64 0}}')
        return f", !tbaa {self.node(f'!{{{kind}, {kind}, i64 0}}')}"

    def _load(self, code: ir.Load) -> str:
        (dtype, stored), place = _element(code.pointer), self._address(code.pointer, code.index)
        value = self.put(f"load {stored}, ptr {place}{self._aliasing(code.alias_class)}")
        if dtype.kind == "b":
            return self.put(f"icmp ne i8 {value}, 0")
        widen = {"f": "fpext", "u": "zext", "i": "sext"}[dtype.kind]
        return (
            value if dtype.itemsize == 8 else self.put(f"{widen} {stored} {value} to {type_name(code.type)}")
        )

    def store(self, node: ir.Store) -> None:
        (dtype, stored), value = _element(node.pointer), self.value(node.value)
        if dtype.itemsize < 8:
            narrow = {"b": "zext", "f": "fptrunc"}.get(dtype.kind, "trunc")
            value = self.put(f"{narrow} {self.typed(node.value)} to {stored}")
        place = self._address(node.pointer, node.index)
        self.lines.append(f"store {stored} {value}, ptr {place}{self._aliasing(node.alias_class)}")


def _instruction(code: ir.Op) -> str | None:
    """The one instruction that does an operation on operands of one type, if there is one."""
    kind = code.args[0].type if code.args else None
    if code.name in ir.COMPARISONS:
        equality = {"==": "eq", "!=": "ne"}.get(code.name)
        if kind is ir.FLOAT:
            return "fcmp une" if equality == "ne" else f"fcmp o{equality or _ORDERS[code.name]}"
        return f"icmp {equality or ('u' if kind is ir.BOOL else 's') + _ORDERS[code.name]}"
    if kind is ir.INT and code.name in ("+", "-", "*"):
        return f"{_ON_INTEGERS[code.name]} nsw"
    return (_ON_FLOATS if kind is ir.FLOAT else _ON_INTEGERS).get(code.name)


def _conversion(source: ir.Type, to: ir.Type) -> str:
    if isinstance(source, ir.Pointer):
        return "bitcast" if isinstance(to, ir.Pointer) else "ptrtoint"
    if isinstance(to, ir.Pointer):
        return "inttoptr"
    if ir.FLOAT in (source, to):
        return "fptosi" if source is ir.FLOAT else "uitofp" if source is ir.BOOL else "sitofp"
    return "trunc" if to.bits < source.bits else "zext" if source is ir.BOOL else "sext"


def _word(value: ir.Expr) -> ir.Expr:
    return ir.to_bits(value) if value.type is ir.FLOAT else ir.convert(value, ir.INT)
