"""LLVM's instructions for loads and stores, of one number or of several lanes."""

from dataclasses import dataclass

from jlayer_py.compiler import ir
from jlayer_py.compiler.llvm.instructions import Instructions, element_of, type_name


@dataclass(frozen=True)
class _Place:
    """Where an access goes: one address, or one for each lane if it `scatters`."""

    address: str
    #: LLVM's type of what is loaded or stored there, and the bytes of an element.
    kind: str
    width: int
    aliasing: str
    scatters: bool = False
    mask: ir.Expr | None = None
    #: Of the elements there, the lanes have each `size`th, from number `at` on.
    size: int = 1
    at: int = 0


def _stored_type(pointer: ir.Expr, index: ir.Expr, size: int = 1) -> str:
    element = element_of(pointer)[1]
    return f"<{index.type.count * size} x {element}>" if isinstance(index.type, ir.Lanes) else element


def _at_steps(index: ir.Expr) -> list[ir.Expr]:
    """The index of each lane, if they lie evenly apart. Going through those is quicker than a gather."""
    match index:
        case ir.Op("ramp", (first, step), ir.Lanes(_, count)) if step != ir.expr(1):
            return [first + step * lane for lane in range(count)]
    return []


class Memory(Instructions):
    def _place(self, pointer: ir.Expr, index: ir.Expr, alias_class: int) -> _Place:
        kind, width = _stored_type(pointer, index), element_of(pointer)[0].itemsize
        aliasing, mask = self._aliasing(alias_class), None
        if not isinstance(index.type, ir.Lanes):
            return _Place(self.address(pointer, index), kind, width, aliasing)
        if isinstance(index, ir.Op) and index.name == "masked":
            index, mask = index.args
        # A lane that is masked off may point outside the array, so these addresses promise nothing.
        match index:
            case ir.Op("ramp", (first, ir.Literal(1))):
                return _Place(self.address(pointer, first, ""), kind, width, aliasing, mask=mask)
            case ir.Op("interleaved", (first, ir.Literal(size), ir.Literal(at))):
                kind = _stored_type(pointer, index, int(size))
                return _Place(self.address(pointer, first), kind, width, aliasing, size=int(size), at=int(at))
        assert isinstance(index.type, ir.Lanes)
        mask = mask or ir.spread(True, index.type.count)
        return _Place(self.address(pointer, index, ""), kind, width, aliasing, True, mask)

    def _aliasing(self, alias_class: int) -> str:
        if not alias_class:
            return ""
        root = self.node('!{!"memory"}')
        kind = self.node(f'!{{!"class {alias_class}", {root}, i64 0}}')
        return f", !tbaa {self.node(f'!{{{kind}, {kind}, i64 0}}')}"

    def _masked(self, place: _Place, code: ir.Load, value: str | None = None) -> str:
        """Load under the place's mask, or store `value`."""
        assert place.mask and isinstance(code.type, ir.Lanes)
        count, dtype = code.type.count, element_of(code.pointer)[0]
        data = f"v{count}{'f' if dtype.kind == 'f' else 'i'}{8 * place.width}"
        pointers, suffix = (f"<{count} x ptr>", f"v{count}p0") if place.scatters else ("ptr", "p0")
        where = f"{pointers} {place.address}", f"i32 {place.width}", self.typed(place.mask)
        if value is None:
            name = f"llvm.masked.{'gather' if place.scatters else 'load'}.{data}.{suffix}"
            return self.call(
                name, place.kind, *where, f"{place.kind} zeroinitializer", metadata=place.aliasing
            )
        name = f"llvm.masked.{'scatter' if place.scatters else 'store'}.{data}.{suffix}"
        return self.call(name, "void", f"{place.kind} {value}", *where, metadata=place.aliasing)

    def _plain(self, place: _Place) -> str:
        return self.put(f"load {place.kind}, ptr {place.address}, align {place.width}{place.aliasing}")

    def _raw(self, code: ir.Load) -> str:
        """What a load finds, before it is widened."""
        if indices := _at_steps(code.index):
            value, kind = "poison", _stored_type(code.pointer, code.index)
            for lane, index in enumerate(indices):
                place = self._place(code.pointer, index, code.alias_class)
                value = self.put(
                    f"insertelement {kind} {value}, {place.kind} {self._plain(place)}, i32 {lane}"
                )
            return value
        place = self._place(code.pointer, code.index, code.alias_class)
        value = self._masked(place, code) if place.mask else self._plain(place)
        if place.size > 1 and isinstance(code.type, ir.Lanes):
            picks = range(place.at, code.type.count * place.size, place.size)
            return self.shuffle(place.kind, value, "poison", list(picks))
        return value

    def _put(self, place: _Place, value: str) -> None:
        self.lines.append(
            f"store {place.kind} {value}, ptr {place.address}, align {place.width}{place.aliasing}"
        )

    def load(self, code: ir.Load) -> str:
        dtype, stored = element_of(code.pointer)[0], _stored_type(code.pointer, code.index)
        value = self._raw(code)
        if dtype.kind == "b":
            return self.put(f"icmp ne {stored} {value}, zeroinitializer")
        widen = {"f": "fpext", "u": "zext", "i": "sext"}[dtype.kind]
        return (
            value if dtype.itemsize == 8 else self.put(f"{widen} {stored} {value} to {type_name(code.type)}")
        )

    def store(self, node: ir.Store) -> None:
        dtype, stored = element_of(node.pointer)[0], _stored_type(node.pointer, node.index)
        value = self.value(node.value)
        if dtype.itemsize < 8:
            narrow = {"b": "zext", "f": "fptrunc"}.get(dtype.kind, "trunc")
            value = self.put(f"{narrow} {self.typed(node.value)} to {stored}")
        if indices := _at_steps(node.index):
            for lane, index in enumerate(indices):
                place = self._place(node.pointer, index, node.alias_class)
                self._put(place, self.put(f"extractelement {stored} {value}, i32 {lane}"))
            return
        place = self._place(node.pointer, node.index, node.alias_class)
        if place.mask:
            self._masked(place, ir.Load(node.pointer, node.index, 0, node.value.type), value)
            return
        if place.size > 1 and isinstance(node.value.type, ir.Lanes):
            places = range(node.value.type.count * place.size)
            wide = self.shuffle(stored, value, "poison", [at // place.size for at in places])
            picks = [at + len(places) * (at % place.size == place.at) for at in places]
            value = self.shuffle(place.kind, self._plain(place), wide, picks)
        self._put(place, value)
