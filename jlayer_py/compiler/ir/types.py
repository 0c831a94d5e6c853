"""The types of the IR."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np


@dataclass(frozen=True, eq=False)
class Scalar:
    """A number in a register. `kind` is the Python type that it stands for."""

    name: str
    kind: type
    bits: int

    def __str__(self) -> str:
        return self.name

    @property
    def each(self) -> "Scalar":
        return self


@dataclass(frozen=True)
class Lanes:
    """Several numbers of one type, side by side in SIMD registers."""

    each: Scalar
    count: int

    def __str__(self) -> str:
        return f"{self.count} x {self.each}"


BOOL, INT, FLOAT = Scalar("bool", bool, 1), Scalar("int", int, 64), Scalar("float", float, 64)
#: Narrow integers wrap. A SIMD register holds more of them.
NARROW = {bits: Scalar(f"int{bits}", int, bits) for bits in (8, 16, 32)}
SCALARS: dict[type, Scalar] = {bool: BOOL, int: INT, float: FLOAT}


@dataclass(frozen=True)
class Pointer:
    """The address of elements of the NumPy dtype with this name."""

    element: str

    def __str__(self) -> str:
        return f"pointer[{self.element}]"

    @property
    def each(self) -> "Pointer":
        return self

    @property
    def element_bits(self) -> int:
        return 8 * np.dtype(self.element).itemsize

    @property
    def loaded(self) -> Scalar:
        """The type that an element has in a register: loads widen, and stores narrow."""
        return BOOL if self.element == "bool" else FLOAT if self.element.startswith("float") else INT


WORDS, BYTES = Pointer("int64"), Pointer("uint8")

Type: TypeAlias = Scalar | Pointer | Lanes


def in_lanes_of(kind: Type, *others: Type) -> Type:
    """`kind`, with the lanes of any of `others` that has them."""
    for other in others:
        if isinstance(other, Lanes) and isinstance(kind, Scalar):
            return Lanes(kind, other.count)
    return kind
