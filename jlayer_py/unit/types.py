"""The annotations that give a field or parameter its type."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Generic, Self, SupportsIndex, TypeAlias, TypeVar, overload

import numpy as np

T = TypeVar("T")

PER_UNIT = "one value for each unit"

Int8: TypeAlias = Annotated[int, np.int8]
Int16: TypeAlias = Annotated[int, np.int16]
Int32: TypeAlias = Annotated[int, np.int32]
UInt8: TypeAlias = Annotated[int, np.uint8]
Float32: TypeAlias = Annotated[float, np.float32]
LayerParam: TypeAlias = Annotated[T, PER_UNIT]


class _Elements(Generic[T]):
    """What a type checker knows of vectors and links. The live views are in `storage.views`."""

    if TYPE_CHECKING:

        def __len__(self) -> int: ...
        def __iter__(self) -> Iterator[T]: ...
        @overload
        def __getitem__(self, index: SupportsIndex) -> T: ...
        @overload
        def __getitem__(self, index: slice | list[int]) -> Any: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __get__(self, unit: Any, owner: Any = None) -> Self: ...
        def __set__(self, unit: Any, values: Any) -> None: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...
        def __array__(self) -> np.ndarray: ...
        def __neg__(self) -> Any: ...
        def __abs__(self) -> Any: ...
        def __add__(self, other: Any) -> Any: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__
        __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __rpow__ = __add__
        __matmul__ = __rmatmul__ = __lt__ = __le__ = __gt__ = __ge__ = __and__ = __or__ = __add__


class Vector(_Elements[T]):
    """Several numbers in each unit: `size=k` of them, or one for each link with `per="links_name"`.

    Inside a method a vector has `len`, indexing, iteration, `@` and elementwise arithmetic.
    Assigning to it copies the values in.
    """


class Links(_Elements[T]):
    """Live references to numbers, records or units, filled by `connect` or `associate`.

    Links read like a vector, in the order that their relation gives, and can be written through.
    """
