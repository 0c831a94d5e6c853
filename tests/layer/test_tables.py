"""A pandas table goes by its labels where a layer has labels, and is an array elsewhere."""

import array
import pickle
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from jlayer_py import (
    InterpretedWarning,
    Layer,
    LayerParam,
    Links,
    Vector,
    explain,
    full,
    integrate,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
)
from jlayer_py.optimize import max_cut, minimize_qubo

SERIES = pd.Series({"a": 1, "b": 2, "c": 3})


@dataclass
class Place:
    north: float = 0.0
    east: float = 0.0


@layer_unit
class Town:
    size: float = layer_field()
    pair: Vector[float] = layer_field(size=2)
    place: Place = layer_field()
    near: Links[float] = layer_field()
    w: Vector[float] = layer_field(per="near")
    ix: tuple[int, ...] = layer_field(is_index=True)

    @layer_method
    def grow(self, by: LayerParam[float]):
        self.size += by

    @layer_method
    def read(self, table):
        return table[self.ix]

    @layer_method(compile=False)
    def read_column(self, table):
        return table["q"][self.ix[0]] + table.loc["x", "p"]


@pytest.fixture
def towns():
    return Layer[Town](nx.path_graph(["b", "a", "c"]))


@pytest.mark.parametrize(
    "statement",
    [
        "towns.size = series",
        "towns.size[:] = series",
        "towns.size += series",
        "towns.size = series + towns.size",
        "towns.size = np.where(True, series, towns.size)",
        "towns.size = 2 * towns.size + series + series - series",
        "towns.size = series + np.where(towns.size > 0, 0, towns.size.copy()).astype(int)",
        "towns.size = towns.read(np.zeros(3)) + series",
        "towns.size = (2 * towns.pair).sum(axis=1) + (towns.pair + 0)[:, 0] + series",
        "towns[(towns.size == 0) & (series > 1)].grow(series); towns[1].size = 1",
        "integrate(lambda t: 0 * np.array(towns.size) + series, towns.size, (0, 1), 'euler', step=1)",
        "integrate(lambda t: [-towns.size + series], [towns.size], (0, 1), 'euler', step=1)",
        "towns.grow(series)",
        "towns.size = series - towns.read(np.zeros(3))",
        "towns.size = np.minimum(series, towns.size + 9)",
        "towns.size[:] += series",
        "towns.pair[series > 1, 0] += series; towns[series == 1, ...].size = 1; "
        "towns.size += towns.pair[:, 0]",
        "towns.size = np.digitize(towns.size, [1]) + series",
        "towns.size = (towns.pair + 0)[..., 0] + series",
        "towns.size = np.column_stack([towns.size, series])[:, 1]",
        "towns.size = np.select([series == 1, series > 1], [towns.size + 1, series])",
        "h = np.zeros(3); h += towns.read(np.zeros(3)); towns.size = h + series",
        "towns.size[series > 1] += series[series > 1]; towns.size[[1]] += series",
        "towns.pair[:, 0] += series; towns.size = towns.pair[:][:, 1] + towns.pair[:, 0]",
        "towns.size = series + towns.pair[:, 0] + towns.pair[:][:, 1]",
        "towns.size = towns.pair.sum(1) + towns.pair.max(axis=1) + series",
        "towns.size = (towns.size + 0).round(1) + series",
        "towns.size = np.interp(towns.size, [0, 1], [0, 1]) + series",
        "towns.size = towns.size.clip(series, 9)",
        "z = towns.size.copy(); z[:1] = series; z[1:] = series; towns.size = z",
        "z = towns.size + [1, 0, 0]; towns.size = [z.dot(series), 1, np.average(z, weights=series) * 9]",
        "towns[::-1].size = series",
        "towns[series > 1].grow(series); towns.size[series == 1] = series",
        "towns.size = series.astype('Int64')",
        "towns.pair = pd.DataFrame({'p': series, 'q': 0}); towns.size = towns.pair[:, 0]",
        "towns.place = pd.DataFrame({'east': series, 'north': 0}); towns.size = towns.place.east",
    ],
)
def test_a_series_lands_on_the_nodes_that_it_names(towns, statement):
    exec(statement, {"towns": towns, "series": SERIES, "np": np, "pd": pd, "integrate": integrate})
    assert towns.size.tolist() == [2, 1, 3]


def test_what_a_program_returns_keeps_the_labels(engine, towns):
    @layer_program
    def run(towns):
        return 2 * towns.size, towns.read(np.zeros(3))

    for result in run(towns):
        assert (SERIES - result).tolist() == [2, 1, 3]


def test_a_program_that_returns_part_of_a_layer_falls_back_to_keep_its_labels(towns):
    towns.size = SERIES
    with pytest.warns(InterpretedWarning, match="part of a layer"):
        assert not (layer_program(lambda towns: towns.size[towns.size > 1])(towns) - SERIES).any()


def test_a_method_sees_a_table_in_the_order_of_its_units(engine, towns):
    assert towns.read(SERIES).tolist() == [2, 1, 3]
    assert layer_program(lambda towns: towns.read(SERIES))(towns).tolist() == [2, 1, 3]
    assert towns.read(SERIES.set_axis(list("xyz"))).tolist() == [1, 2, 3]


def test_a_dict_names_nodes_and_never_positions():
    towns = Layer[Town](nx.path_graph([1, 2, 3]))
    with pytest.raises(KeyError, match="no node 0"):
        towns.size = {0: 1.0}
    assert not towns.size.any()


def test_tables_for_weights_go_by_labels_or_are_refused(towns):
    towns.near.connect(towns.size, full)
    table = pd.DataFrame(np.arange(9.0).reshape(3, 3), list("abc"), list("abc"))
    integrate(lambda t: table, towns.w, (0, 1), "euler", step=1)
    assert towns.w.to_matrix().tolist() == [[4, 3, 5], [1, 0, 2], [7, 6, 8]]
    with pytest.raises(TypeError, match="graph or a DataFrame"):
        towns.w = table.stack()


@pytest.mark.parametrize("part", ["size[:]", "size.ravel()", "pair[:, 0]", "pair[0]"])
def test_scattering_into_a_snapshot_is_refused(towns, part):
    for layer in (towns, Layer[Town](3)):
        with pytest.raises(ValueError, match="read-only snapshot"):
            np.add.at(eval(f"layer.{part}", {"layer": layer}), [0, 0], 1.0)


def test_a_program_goes_by_labels_too(engine, towns):
    @layer_program
    def run(towns, series):
        towns.size = series
        towns.size += series
        towns.grow(series)

    run(towns, SERIES)
    assert towns.size.tolist() == [6, 3, 9]
    plain = Layer[Town](3)
    run(plain, SERIES)
    assert plain.size.tolist() == [3, 6, 9]


@pytest.mark.parametrize(
    ("series", "words"),
    [
        (SERIES[:2], "lacks the label 'c'"),
        (pd.Series([1, 2, 3]), "has the label 0"),
        (pd.Series([1, 2, 3], list("aab")), "repeats the label 'a'"),
    ],
)
def test_other_labels_are_refused(towns, series, words):
    with pytest.raises(ValueError, match=words):
        towns.size = series
    assert not towns.size.any()


def test_a_frame_of_links_or_weights_goes_by_both_labels(towns):
    frame = pd.DataFrame([[1, 0, 0], [0, 7, 5], [0, 0, 0]], index=list("abc"), columns=list("abc"))[
        list("cab")
    ]
    towns.near.connect(towns.size, frame)
    towns.w = frame
    assert towns.w.to_matrix().tolist() == [[7, 0, 5], [0, 1, 0], [0, 0, 0]]
    towns.near.connect(towns.size, frame & full)
    assert towns.near.to_matrix().tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 0]]


def test_elsewhere_a_table_is_an_array(engine):
    frame = pd.DataFrame([[1, 2.5], [3, 4]], index=["y", "x"], columns=["p", "q"])
    assert Layer[Town]((2, 2)).read(frame).tolist() == [[1, 2.5], [3, 4]]
    assert Layer[Town](3).read(SERIES).tolist() == [1, 2, 3]
    assert Layer[Town](2).read_column(frame).tolist() == [5.5, 7]


def test_a_qubo_and_a_start_go_by_labels():
    frame = pd.DataFrame([[-2, 10], [0, -3]], index=["p", "q"], columns=["p", "q"])
    value, x = minimize_qubo(frame[["q", "p"]], rng=0)
    assert (value, x.tolist()) == (-3, [0, 1])
    with pytest.raises(ValueError, match="has the label 'r'"):
        minimize_qubo(frame.rename(columns={"q": "r"}))
    with pytest.raises(ValueError, match="start: a table goes by its labels"):
        max_cut(nx.path_graph("abd"), start=SERIES > 1)


MASKED = np.ma.array([1.0, -9999.0, 3.0], mask=[0, 1, 0])


@pytest.mark.parametrize(
    "statement",
    [
        "towns.size = masked",
        "towns.size += masked",
        "towns.size = list(masked)",
        "towns[0].size = masked[1]",
        "towns.grow(masked)",
        "towns.near.connect(towns.size, [masked] * 3)",
        "towns.size = pd.Series([1, None, 3], list('abc'), dtype='Float64')",
        "minimize_qubo(np.ma.vstack([masked] * 3))",
    ],
)
def test_masked_entries_are_refused(towns, statement):
    with pytest.raises(ValueError, match="masked"):
        exec(statement, {**globals(), "towns": towns, "masked": MASKED})
    assert not towns.size.any()


@pytest.mark.parametrize("make", [pd.Series, pd.Index, lambda items: array.array("q", items)])
def test_an_index_of_any_type_may_list_a_unit_twice(make):
    selection = Layer[Town](5)[make([1, 1, 2])]
    assert "may list a unit twice" in explain(selection.grow, 1.0)


def test_what_is_computed_from_a_labelled_field_is_an_array_like_any_other(engine, towns):
    towns.size = SERIES
    twice = 2 * towns.size
    twice += 1
    twice[SERIES > 2] = 0
    assert repr(twice) == repr(pickle.loads(pickle.dumps(twice))) == "array([5., 3., 0.])"
    assert towns.read(twice).tolist() == [5, 3, 0]
    assert (np.sort(twice) + SERIES).to_dict() == {"a": 1, "b": 5, "c": 8}
    assert (twice[::-1] + SERIES).to_dict() == {"a": 1, "b": 5, "c": 8}
    assert np.concatenate([twice, twice]).sum() == np.mean(a=twice) * 6 == 16


def test_a_series_cannot_be_changed_in_place_by_labels(towns):
    series = SERIES.copy()
    with pytest.raises(TypeError, match="in place"):
        series += towns.size


@pytest.mark.parametrize(
    "function",
    [
        lambda series: 0 in series,
        lambda series: sum(k * v for k, v in enumerate(reversed(series))),
        lambda series: (series.to_numpy() * 2)[0],
    ],
)
def test_a_program_leaves_to_pandas_what_only_pandas_knows(function):
    series = pd.Series([200, 7], [1, 0], np.uint8)
    with pytest.warns(InterpretedWarning), np.errstate(all="ignore"):
        assert layer_program(function)(series) == function(series)


def test_masked_rates_are_refused(towns):
    with pytest.raises(ValueError, match="masked"):
        integrate(lambda t: np.ma.masked_equal([1.0, 2.0, 3.0], 2), towns.size, (0, 1))
