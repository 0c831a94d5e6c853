"""The ways to store which sources each unit links to."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from jlayer_py.storage.halo import Halo
from jlayer_py.storage.memory import require_memory, writable

BLOCK_LINKS = 1 << 18
#: A loop over a stencil of up to this many links is unrolled.
UNROLLED_LINKS = 26


def offsets_of(counts: np.ndarray) -> np.ndarray:
    """Where each of several consecutive groups starts, followed by their total size."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`range(start, start + count)` for each pair, end to end."""
    offsets = offsets_of(counts)
    return np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])


class Layout(ABC):
    """Links from `units` targets to `sources` sources, both numbered in row-major order.

    The links of unit u are numbered `ptr[u]` to `ptr[u + 1]`, which is also where its `per=` vectors lie.
    """

    name: str
    units: int
    sources: int
    total: int
    ptr: np.ndarray
    min_degree: int
    max_degree: int
    #: The axes that wrap, which decide the order of a unit's links. With none, its sources ascend.
    wrap: tuple[bool, ...] = ()
    #: The mode of the `stencil()` that made the links. Only then can a unit link to one source twice.
    mode: str | None = None
    #: Whether its tables hold all the sources, so that compiled code need not work any out.
    tabulated = True

    @property
    def has_absent(self) -> bool:
        """Whether links can lead off the grid. Such a link reads 0, and its source is its own unit."""
        return self.mode == "constant"

    def _measure(self, ptr: np.ndarray, sources: int) -> None:
        degrees = np.diff(ptr)
        self.ptr, self.units, self.sources, self.total = ptr, len(degrees), sources, int(ptr[-1])
        self.min_degree, self.max_degree = int(degrees.min()), int(degrees.max())

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(writable(state))

    @abstractmethod
    def sources_of(self, units: np.ndarray) -> np.ndarray:
        """The sources of these units, end to end."""

    def degrees_of(self, units: np.ndarray) -> np.ndarray:
        return self.ptr[units + 1] - self.ptr[units]

    def indices(self, start: int, stop: int) -> np.ndarray:
        """The sources of the units from `start` to `stop`."""
        return self.sources_of(np.arange(start, stop))

    def absent(self, start: int, stop: int) -> np.ndarray | None:
        """For each link of those units, whether it is absent. None unless the layout `has_absent`."""
        return None

    def tiled(self, copies: int) -> "Layout":
        """So many copies of these links, with both the units and the sources of one after another's."""
        require_memory(12 * copies * self.total, f"{copies * self.total:,} links")
        index = np.add.outer(np.arange(copies) * self.sources, self.indices(0, self.units))
        return Csr(offsets_of(np.tile(np.diff(self.ptr), copies)), index.ravel(), copies * self.sources)

    @abstractmethod
    def addressing(self) -> tuple[str, Any]:
        """How compiled code finds a link's source, and the detail of it that the code may depend on."""

    def _by_steps(self, first: int, by_unit: int, by_link: int) -> tuple[str, Any]:
        """For a layout in which link i of unit u leads to `first + u * by_unit + i * by_link`."""
        self.steps = first, by_unit, by_link
        return "steps", tuple(step if step in (0, 1) else None for step in self.steps)

    @functools.cached_property
    def all_indices(self) -> np.ndarray | None:
        """The source of every link, or None if link k leads to source k."""
        sources = self.indices(0, self.units)
        return None if np.array_equal(sources, np.arange(self.total)) else sources

    def blocks(self) -> Iterator[tuple[int, int]]:
        """Ranges of units with few enough links for their indices to stay in cache."""
        start = 0
        while start < self.units:
            stop = int(np.searchsorted(self.ptr, self.ptr[start] + BLOCK_LINKS, "right")) - 1
            stop = max(stop, start + 1)
            yield start, stop
            start = stop

    def owners(self, start: int, stop: int) -> np.ndarray:
        """The unit that each link of those units belongs to."""
        return np.repeat(np.arange(start, stop), np.diff(self.ptr[start : stop + 1]))


class Csr(Layout):
    """An index for every link."""

    name = "CSR"

    def __init__(self, ptr: np.ndarray, index: np.ndarray, sources: int) -> None:
        self._measure(ptr.astype(np.int64), sources)
        self.index = np.ascontiguousarray(index, np.int32 if sources < 2**31 else np.int64)

    def sources_of(self, units: np.ndarray) -> np.ndarray:
        return self.index[ranges(self.ptr[units], self.degrees_of(units))].astype(np.int64)

    def indices(self, start: int, stop: int) -> np.ndarray:
        return self.index[self.ptr[start] : self.ptr[stop]].astype(np.int64)

    def addressing(self) -> tuple[str, Any]:
        return "index", self.index.dtype.name


class Runs(Layout):
    """Runs of consecutive sources.

    Unit u has the runs `run_ptr[u]` to `run_ptr[u + 1]`. Run r holds the unit's links before number
    `run_end[r]`, and the source of its link i is `i + run_shift[r]`.
    """

    name = "contiguous runs"

    def __init__(self, run_ptr: np.ndarray, first: np.ndarray, length: np.ndarray, sources: int) -> None:
        offsets = offsets_of(length)
        self._measure(offsets[run_ptr], sources)
        self.run_ptr = run_ptr.astype(np.int64)
        self.run_end = offsets[1:] - np.repeat(self.ptr[:-1], np.diff(run_ptr))
        self.run_shift = first - (self.run_end - length)
        self.max_runs = int(np.diff(run_ptr).max())

    def runs(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The unit, first source and length of each run of the units from `start` to `stop`."""
        part = slice(self.run_ptr[start], self.run_ptr[stop])
        owner = np.repeat(np.arange(start, stop), np.diff(self.run_ptr[start : stop + 1]))
        length = np.diff(self.run_end[part] + self.ptr[owner], prepend=self.ptr[start])
        return owner, self.run_shift[part] + self.run_end[part] - length, length

    def sources_of(self, units: np.ndarray) -> np.ndarray:
        firsts, counts = self.run_ptr[units], self.run_ptr[units + 1] - self.run_ptr[units]
        runs = ranges(firsts, counts)
        links = np.where(runs == np.repeat(firsts, counts), 0, self.run_end[runs - 1])
        return ranges(links + self.run_shift[runs], self.run_end[runs] - links)

    def indices(self, start: int, stop: int) -> np.ndarray:
        return ranges(*self.runs(start, stop)[1:])

    def tiled(self, copies: int) -> "Runs":
        _, first, length = self.runs(0, self.units)
        require_memory(48 * copies * len(first), f"{copies * self.total:,} links")
        run_ptr = offsets_of(np.tile(np.diff(self.run_ptr), copies))
        first = np.add.outer(np.arange(copies) * self.sources, first).ravel()
        return Runs(run_ptr, first, np.tile(length, copies), copies * self.sources)

    def addressing(self) -> tuple[str, Any]:
        if self.max_runs == 1 and self.min_degree == self.max_degree:
            steps = np.diff(self.run_shift)
            if (steps == steps[:1]).all():
                return self._by_steps(int(self.run_shift[0]), int(steps[:1].sum()), 1)
        return "runs", min(max(self.max_runs, 1), 3)


class Strided(Layout):
    """The columns of a matrix: link i of unit u leads to source `i * units + u`."""

    name = "strided columns"

    def __init__(self, units: int, degree: int) -> None:
        self._measure(np.arange(units + 1) * degree, units * degree)

    def sources_of(self, units: np.ndarray) -> np.ndarray:
        return np.add.outer(units, np.arange(self.max_degree) * self.units).ravel()

    def addressing(self) -> tuple[str, Any]:
        return self._by_steps(0, 1, self.units)


class Zones:
    """A grid cut so that the units of a zone lie alike to its edges, as far as `reach` can see.

    Along each axis, the positions from `low` to `high` form one zone and every other position its own.
    """

    def __init__(self, shape: tuple[int, ...], reach: tuple[int, ...]) -> None:
        self.shape = shape
        self.low = tuple(min(r, n - 1) for n, r in zip(shape, reach))
        self.high = tuple(max(n - 1 - r, low) for n, r, low in zip(shape, reach, self.low))
        #: How many units of a row lie in its widest zone.
        self.inner = self.high[-1] - self.low[-1] + 1
        self.counts = tuple(n - (high - low) for n, low, high in zip(shape, self.low, self.high))

    def of(self, units: np.ndarray) -> np.ndarray:
        """The zone of each unit."""
        axes = zip(np.unravel_index(units, self.shape), self.low, self.high)
        return np.asarray(
            np.ravel_multi_index([c - np.clip(c, low, high) + low for c, low, high in axes], self.counts)
        )

    def first_positions(self) -> list[np.ndarray]:
        """For each axis, the first position of each of its zones."""
        return [offsets_of(widths)[:-1] for widths in self.widths()]

    def first_units(self) -> np.ndarray:
        """The first unit of each zone."""
        return np.ravel(np.ravel_multi_index(np.ix_(*self.first_positions()), self.shape))

    def widths(self) -> list[np.ndarray]:
        """For each axis, how many positions each of its zones covers."""
        axes = zip(self.counts, self.low, self.high)
        return [1 + (np.arange(count) == low) * (high - low) for count, low, high in axes]


class Grid(Layout):
    """Links between two grids of one shape, at offsets that are the same throughout each of its `zones`."""

    zones: Zones
    #: If there is a `mode`: a row for each axis, with the steps that each link takes along it.
    moves: np.ndarray
    #: The same links as steps along the axes, if this is their table.
    origin: "Grid | None" = None

    @functools.cached_property
    def halo(self) -> Halo | None:
        """The margins to give a copy of the sources, if compiled code should read from one."""
        return None if self.origin is None else self.origin.halo

    def _measure_zones(self, degrees: np.ndarray) -> None:
        zones = self.zones
        #: The number of links of a unit in each zone.
        self.degrees = degrees
        self.units = self.sources = math.prod(zones.shape)
        #: The whole rows at each end of the grid that hold all units whose links wrap round the first axis.
        #: No other source is farther from its unit than `reach`.
        self.end = self.reach = (zones.low[0] + 1) * math.prod(zones.shape[1:])
        self.min_degree, self.max_degree = int(degrees.min()), int(degrees.max())
        members = functools.reduce(np.multiply.outer, zones.widths()).ravel()
        self.total = int(degrees @ members)

    @functools.cached_property
    def ptr(self) -> np.ndarray:  # type: ignore[override]
        degrees = self.degrees.reshape(self.zones.counts)
        for axis, widths in enumerate(self.zones.widths()):
            degrees = np.repeat(degrees, widths, axis)
        return offsets_of(degrees.ravel())

    def degrees_of(self, units: np.ndarray) -> np.ndarray:
        return self.degrees[self.zones.of(units)]

    def addressing(self) -> tuple[str, Any]:
        return "offsets", min(self.max_degree, UNROLLED_LINKS + 1)

    @abstractmethod
    def tiled(self, copies: int) -> "Grid":
        """The same links within each of several grids."""


class Stencil(Grid):
    """Offsets from a unit to its sources, listed once for each zone of a grid.

    A unit u in zone z links to `u + offset[zone_ptr[z]:zone_ptr[z + 1]]`.
    """

    name = "grid stencil"
    #: If it `has_absent` links: 1 for each offset that stands for one, else 0.
    is_absent: np.ndarray | None = None

    def __init__(self, zones: Zones, zone_ptr: np.ndarray, offset: np.ndarray) -> None:
        self.zones, self.zone_ptr = zones, zone_ptr.astype(np.int64)
        self.offset = np.ascontiguousarray(offset, np.int64)
        self._measure_zones(np.diff(self.zone_ptr))
        apart = np.abs(self.offset)
        self.reach = int(apart.max(initial=0, where=apart <= self.end))

    def _entries(self, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many links each unit has, and where the offsets of them all lie."""
        zone = self.zones.of(units)
        degrees = self.degrees[zone]
        return degrees, ranges(self.zone_ptr[zone], degrees)

    def sources_of(self, units: np.ndarray) -> np.ndarray:
        degrees, entries = self._entries(units)
        return np.repeat(units, degrees) + self.offset[entries]

    def absent(self, start: int, stop: int) -> np.ndarray | None:
        if self.is_absent is None:
            return None
        return self.is_absent[self._entries(np.arange(start, stop))[1]] != 0

    def tiled(self, copies: int) -> "Stencil":
        zones = Zones((copies, *self.zones.shape), (0, *self.zones.low))
        tiled = Stencil(zones, self.zone_ptr, self.offset)
        tiled.origin = None if self.origin is None else self.origin.tiled(copies)
        if self.mode:
            tiled.mode, tiled.is_absent = self.mode, self.is_absent
            tiled.moves = np.pad(self.moves, ((1, 0), (0, 0)))
        return tiled
