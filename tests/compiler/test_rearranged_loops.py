"""Work that is moved, skipped or prefetched gives the plain loop's results, to the bit."""

import copy
import math

import numpy as np
import pytest
import scipy.sparse

from jlayer_py import (
    Int8,
    Layer,
    Links,
    Vector,
    explain,
    full,
    interpreted,
    layer_field,
    layer_method,
    layer_unit,
    neighbors,
    others,
    shuffled,
    synchronous,
)
from jlayer_py.compiler.passes import prefetch, windows
from tests.compiler.support import outcome


@layer_unit
class Unit:
    x: float = layer_field()
    y: float = layer_field()
    input: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="input")
    out: Links[float] = layer_field()
    back: Links[float] = layer_field()

    @layer_method
    def in_order(self):
        total = self.x
        for i in range(len(self.input)):
            total += self.weight[i] * self.input[i]
        self.y = total

    @layer_method
    def feeding_back(self):
        total = 0.0
        for weight, value in zip(self.weight, self.input):
            total += weight * value
        self.x = total / 8

    @layer_method
    def down_columns(self, values):
        if self.x > 0:
            self.y = self.back @ values

    @layer_method
    def noisy(self, rng):
        first, second = rng.normal(self.x, 2.0), rng.integers(5)
        self.y = first / second if second else -first

    @layer_method
    def sometimes_noisy(self, rng):
        if self.x < 0:
            return
        self.y = rng.random()


def wired(size=29):
    rng = np.random.default_rng(0)
    layer = Layer[Unit](size)
    layer.x = rng.normal(size=size)
    if size < 100:
        layer.input.connect(layer.x, full)
        layer.out.associate(layer.back, full)
        layer.weight, layer.out = rng.normal(size=(2, size, size))
    return layer


def both_engines(layer, call):
    twin = copy.deepcopy(layer)
    call(layer, np.random.default_rng(1))
    with interpreted():
        call(twin, np.random.default_rng(1))
    return np.array([layer.x, layer.y]), np.array([twin.x, twin.y])


@pytest.mark.parametrize("part", [slice(None), slice(40, 3, -2)])
def test_sums_in_order_run_side_by_side_unless_a_unit_feeds_the_next(part):
    layer = wired()
    assert "all_total" in explain(layer.in_order) and "all_total" not in explain(layer.feeding_back)
    np.testing.assert_array_equal(*both_engines(layer, lambda layer, _: layer[part].in_order()))
    np.testing.assert_array_equal(*both_engines(layer, lambda layer, _: layer[part].feeding_back()))


def test_columns_are_summed_row_by_row_only_once_the_lengths_are_known_to_match():
    layer, values = wired(), np.arange(29.0)
    assert "all_total" in explain(layer.down_columns, values)
    np.testing.assert_allclose(*both_engines(layer, lambda layer, _: layer.down_columns(values)), rtol=1e-12)
    with pytest.raises(ValueError, match="length"):
        layer.down_columns(values[:20])
    layer.x = -1
    layer.down_columns(values[:20])


@pytest.mark.parametrize(("method", "ahead"), [("noisy", True), ("sometimes_noisy", False)])
def test_draws_are_made_ahead_only_if_every_unit_makes_them(method, ahead):
    layer = wired(2500)
    assert ("draws = " in explain(getattr(layer, method), np.random.default_rng())) == ahead

    def twice(layer, rng):
        getattr(layer, method)(rng)
        layer.x += rng.random()

    np.testing.assert_array_equal(*both_engines(layer, twice))


@pytest.mark.parametrize(
    "select", [lambda layer: layer, lambda layer: shuffled(layer, 0), lambda layer: layer[::-3]]
)
@pytest.mark.parametrize("dense", [False, True])
def test_prefetching_changes_nothing(monkeypatch, select, dense):
    for name in ("_MANY_SOURCES", "_MANY_LINKS", "_LONG_ROW"):
        monkeypatch.setattr(prefetch, name, 1)

    @layer_unit
    class Pusher(Unit):
        @layer_method
        def push(self):
            total = 0.0
            for value in self.input:
                total += value
            if self.x < 0:
                return
            self.input += self.weight * 0.001
            self.y = total

    rng, layer = np.random.default_rng(0), Layer[Pusher](150)
    layer.input.connect(
        layer.x, others if dense else rng.random((150, 150)) < np.linspace(0.6, 0, 150)[:, None]
    )
    layer.x, layer.weight = rng.normal(size=150), rng.normal(size=layer.weight.shape)
    assert "prefetch(weight" in explain(select(layer).push)
    np.testing.assert_array_equal(*both_engines(layer, lambda layer, _: select(layer).push()))


def test_segments_in_which_no_unit_acts_are_skipped_without_missing_an_error(engine):
    @layer_unit
    class Bump(Unit):
        @layer_method
        def bump(self):
            if math.sqrt(self.x) < 0.5:
                self.y = math.exp(self.x)

    layer = Layer[Bump](5000)
    layer.x = 1.0
    layer.x[[2047, 4000]] = 0.0, -1.0
    with pytest.raises(ValueError, match=r"unit \(4000,\)"):
        layer.bump()
    assert np.flatnonzero(layer.y).tolist() == [2047]


def test_threads_share_a_large_snapshot():
    @layer_unit
    class Cell(Unit):
        @layer_method
        def mean(self):
            self.x = sum(self.input) / 2

    layer, start = Layer[Cell](700_001), np.random.default_rng(0).random(700_001)
    units, sources = np.arange(700_001), np.random.default_rng(1).permutation(700_001)
    layer.input.connect(layer.x, scipy.sparse.coo_array((np.ones(700_001), (units, sources))))
    layer.x = start
    synchronous(layer).mean()
    np.testing.assert_array_equal(layer.x, start[sources] / 2)


@layer_unit
class Patch:
    x: float = layer_field()
    small: Int8 = layer_field()
    near: Links["Patch"] = layer_field()

    @layer_method
    def mix(self, rng):
        self.x = sum(other.x * other.small for other in self.near) + (0 if rng is None else rng.random())
        self.small = self.near[-1].small

    @layer_method
    def reach_farther(self):
        self.x = self.near[0].near[0].x


@layer_unit
class Gambler:
    near: Links["Gambler"] = layer_field()

    @layer_method
    def draw(self, first, second):
        return first.random() + len(self.near), second.uniform(2, 3), first.random()

    @layer_method
    def draw_alone(self, rng):
        return self.draw(rng, rng)


@pytest.mark.parametrize("kind", ["PCG64", "PCG64DXSM", "MT19937", "Philox"])
@pytest.mark.parametrize("shape", [(1,), (2051,), (23, 19)])
def test_uniform_draws_made_in_bulk_are_numpys_and_leave_its_state(kind, shape):
    layer = Layer[Gambler](shape)
    layer.near.connect(layer, neighbors(diagonal=False))
    ours, theirs = (np.random.Generator(getattr(np.random, kind)(5)) for _ in range(2))
    other = np.random.default_rng()
    assert "draws = " in explain(layer.draw_alone, ours)
    for call in (
        layer.draw_alone,
        lambda rng: layer.draw(rng, rng),
        lambda rng: layer.draw(rng, other)[..., 2],
    ):
        # A 32-bit draw leaves half of a word waiting in the generator.
        assert ours.integers(9, dtype=np.int32) == theirs.integers(9, dtype=np.int32)
        with interpreted():
            expected = call(theirs)
        np.testing.assert_array_equal(call(ours), expected)
    assert ours.random() == theirs.random()


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize("shape", [(997,), (1024,), (61, 7), (64, 4), (40, 3, 4), (3, 50)])
def test_chunks_that_copy_their_past_into_a_window_see_all_of_it(monkeypatch, shape, wrap):
    monkeypatch.setattr(windows, "_WINDOWED_UNITS", 1)
    monkeypatch.setattr(windows, "_WINDOW_BYTES", 1)
    monkeypatch.setattr(windows, "_CHUNK_WINDOWS", 2)
    layer = Layer[Patch](shape)
    layer.near.connect(layer, neighbors(diagonal=False, radius=1 + (len(shape) == 1), wrap=wrap))
    layer.x, layer.small = np.random.default_rng(0).integers(-9, 9, (2, *shape))
    twin, rng = copy.deepcopy(layer), np.random.default_rng(1) if len(shape) == 2 else None
    assert "window" in explain(synchronous(layer).mix, rng)
    assert "window" not in explain(synchronous(layer).reach_farther)
    with interpreted():
        synchronous(twin).mix(copy.deepcopy(rng))
    synchronous(layer).mix(rng)
    np.testing.assert_array_equal([layer.x, layer.small], [twin.x, twin.small])


@pytest.mark.parametrize("diagonal", [False, True])
def test_a_neighbour_that_is_chosen_among_several_can_be_read(diagonal):
    @layer_unit
    class Player(Patch):
        @layer_method
        def imitate(self):
            best = max(list(self.near), key=lambda other: other.x)
            either = self.near[0] if best.x > 0.9 else self.near[1]
            self.small = best.small - either.small

    layer, rng = Layer[Player]((9, 11)), np.random.default_rng(0)
    layer.near.connect(layer, neighbors(diagonal=diagonal))
    layer.x, layer.small = rng.random((9, 11)), rng.integers(50, size=(9, 11))
    twin = copy.deepcopy(layer)
    synchronous(layer).imitate()
    with interpreted():
        synchronous(twin).imitate()
    assert layer.small.tolist() == twin.small.tolist()


@pytest.mark.parametrize("kind", ["PCG64", "MT19937"])
@pytest.mark.parametrize("trouble", [-1.0, 1e40])
def test_draws_made_ahead_are_taken_back_where_a_unit_fails_or_needs_the_exact_loop(kind, trouble):
    @layer_unit
    class Noisy(Unit):
        @layer_method
        def jump(self, rng):
            self.y = rng.normal() + math.sin(math.sqrt(self.x)) * rng.random()

    def run():
        layer, rng = Layer[Noisy](6000), np.random.Generator(getattr(np.random, kind)(3))
        layer.x[[2500, 5500]] = 1e40, trouble
        assert "draws = " in explain(layer.jump, rng) or "interpreted" in explain(layer.jump, rng)
        return outcome(layer.jump, rng), layer.y[:5500].tolist(), rng.random()

    got = run()
    with interpreted():
        expected = run()
    assert (got[0], got[2]) == (expected[0], expected[2]) and got[1] == pytest.approx(expected[1])


@pytest.mark.parametrize("wrap", [False, True])
def test_the_index_of_a_loop_over_a_stencil_outlasts_an_early_exit(wrap):
    @layer_unit
    class Greedy(Unit):
        @layer_method
        def best(self):
            values = list(self.input)
            return values.index(max(values))

        @layer_method
        def take(self):
            for i in range(len(self.input)):
                if self.input[i] > 0.5:
                    break
            else:
                return
            self.input[i] -= 0.25

    layer = Layer[Greedy]((6, 7))
    layer.input.connect(layer.x, neighbors(diagonal=False, wrap=wrap))
    layer.x = np.random.default_rng(0).random((6, 7))
    np.testing.assert_array_equal(
        *both_engines(layer, lambda layer, _: (layer.take(), setattr(layer, "y", layer.best())))
    )


@pytest.mark.parametrize("method", ["for_each_link", "by_row"])
def test_draws_that_differ_between_segments_are_never_made_again(method):
    @layer_unit
    class Noisy(Unit):
        ix: tuple[int, ...] = layer_field(is_index=True)

        @layer_method
        def for_each_link(self, rng):
            self.y = sum(value + rng.normal() for value in self.input) + math.sin(self.x)

        @layer_method
        def by_row(self, rng):
            self.y = rng.poisson(0.2 * self.ix[0]) + math.sin(self.x)

    layer = Layer[Noisy]((40, 40))
    layer.input.connect(layer.x, neighbors(diagonal=False))
    layer.x[20, 20] = 1e12
    np.testing.assert_allclose(
        *both_engines(layer, lambda layer, rng: getattr(layer, method)(rng)), 1e-12, 1e-12
    )
