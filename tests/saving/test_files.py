import io
import json
import os
import subprocess
import sys
import tracemalloc
import zipfile
import zlib
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from jlayer_py import (
    Float32,
    Int8,
    Layer,
    Links,
    Vector,
    full,
    layer_field,
    layer_method,
    layer_unit,
    load,
    neighbors,
    others,
    same,
    save,
)
from jlayer_py.saving import SavedFile, write
from jlayer_py.saving.digest import PRIME, A, B, links_digest
from jlayer_py.storage.layouts import Csr

# Written once from trained(). It is never written again: every later release must still read it.
VERSION_1 = Path(__file__).parent.parent / "data" / "version_1.npz"


class Mood(IntEnum):
    CALM = 0
    WILD = 3


@dataclass
class Signal:
    level: Int8 = 0
    on: bool = False


@layer_unit
class Node:
    hidden: int = 0
    x: float = layer_field()
    mood: Mood = layer_field()
    signal: Signal = layer_field()
    place: Vector[Float32] = layer_field(size=2)
    ix: tuple[int, ...] = layer_field(is_index=True)
    inputs: Links[float] = layer_field()
    weights: Vector[float] = layer_field(per="inputs")
    shared: Links[Signal] = layer_field()

    @layer_method
    def total(self):
        return self.weights @ self.inputs + self.hidden


def build(relation=others, shape=(2, 3), labels=("a", 7, (1, "b")), reverse=False):
    top, low = Layer[Node](shape), Layer[Node](nx.path_graph(labels))
    top.inputs.connect(top.x, relation)
    low.inputs.connect(top.x, full)
    (low if reverse else top).shared.associate((top if reverse else low).shared, full)
    return {"top": top, "low": low}


def trained():
    layers = build()
    for offset, layer in enumerate(layers.values()):
        layer.weights = np.arange(len(layer.weights)) / 4 - offset
        for k, node in enumerate(layer, 1 + 10 * offset):
            node.hidden, node.x, node.mood, node.signal = -k, k / 8, k % 2 * 3, Signal(k, k % 3 == 0)
            node.place = [k, 0.1]
    layers["top"].shared.level = np.arange(18)
    return layers


def state(layers):
    return [
        (n.hidden, n.x, n.mood, repr(n.signal), list(n.place), list(n.weights), repr(list(n.shared)))
        for layer in layers.values()
        for n in layer
    ]


@pytest.fixture
def path(tmp_path):
    save(tmp_path / "net.npz", **trained())
    return tmp_path / "net.npz"


def assert_refused(path, layers, words):
    def raw():
        stores = [layer._jl_span.store for layer in layers.values()]
        stores += [store.source(links) for store in stores for links in store.wirings]
        return [column.tobytes() for store in stores for column in store.columns.values()]

    before = raw()
    with pytest.raises(ValueError, match=words):
        load(path, **layers)
    assert raw() == before


def test_loading_restores_every_field_and_cell_in_place(engine, path):
    layers = build()
    weights = layers["top"][0, 0].weights
    assert not layers["top"].total().any()
    load(str(path), **dict(reversed(layers.items())))
    assert state(layers) == state(trained()) != state(build())
    assert np.array_equal(layers["top"].total(), trained()["top"].total())
    assert list(weights) == [0, 0.25, 0.5, 0.75, 1]


def test_a_file_of_version_1_still_loads():
    layers = build()
    with SavedFile(VERSION_1) as saved:
        saved.fill(layers)
        assert saved.settings == {"rule": "hebb"} and saved.array("patterns").tolist() == [[1, -1]]
    assert state(layers) == state(trained())


def test_numpy_reads_the_file(path):
    with np.load(path) as file:
        assert json.loads(file["header"].item())["version"] == 2
        assert np.array_equal(file["layers/top/place"], trained()["top"].place)


def test_the_same_links_made_another_way_match(path):
    layers = build(relation=1 - np.eye(6), labels=(np.str_("a"), np.int64(7), (1, "b")), reverse=True)
    load(path, **layers)
    assert state(layers) == state(trained())


@pytest.mark.parametrize(
    ("shape", "relation"),
    [
        ((5, 7), others),
        ((3,), same & others),
        ((9, 11), neighbors(diagonal=True)),
        ((8, 1, 9), neighbors(diagonal=False, radius=2, wrap=True)),
        ((40,), np.random.default_rng(0).random((40, 40)) < 0.05),
        ((30,), np.tri(30, k=-3)),
    ],
)
def test_the_digest_depends_on_the_links_and_not_on_their_layout(shape, relation):
    layer = Layer[Node](shape)
    layer.inputs.connect(layer.x, relation)
    layout = layer._jl_span.store.wirings["inputs"].layout
    pairs = np.argwhere(layer.inputs.to_matrix()).tolist()
    expected = sum(pow(A, x, PRIME) * pow(B, y, PRIME) for x, y in pairs) % PRIME
    as_csr = Csr(layout.ptr, layout.indices(0, layout.units), layout.sources)
    assert links_digest(layout) == links_digest(as_csr) == expected


def rewired(name, source, relation):
    layers = build()
    layers[name].inputs.connect(source(layers), relation)
    return layers


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: {"top": build()["top"]}, r"holds the layers \['low', 'top'\], but \['top'\] were given"),
        (lambda: build() | {"more": Layer[Node](1)}, "holds the layers"),
        (lambda: build(shape=(3, 2)), r"shape of .* is \[2, 3\] in the file, but \[3, 2\] here"),
        (lambda: build(labels=(7, "a", (1, "b"))), "the nodes of low"),
        (lambda: build(full), "the count of top.inputs is 30 in the file, but 36 here"),
        (lambda: build(1 - np.eye(6)[::-1]), "top.inputs links other pairs"),
        (lambda: rewired("low", lambda layers: layers["top"].mood, full), "top.x in the file, but top.mood"),
        (lambda: rewired("low", lambda layers: build()["top"].x, full), "source of low.inputs"),
        (
            lambda: build() | {"low": Layer[Node](nx.path_graph(("a", 7, (1, "b"))))},
            "in the file but not here",
        ),
    ],
)
def test_other_layers_or_wiring_are_refused(path, make, words):
    assert_refused(path, make(), words)


def layer_of(**fields):
    names = {name: layer_field() for name in fields}
    return Layer[layer_unit(type("Unit", (), {"__annotations__": fields, **names}))](2)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"a": float}, "holds net.b, which the layer does not have"),
        ({"a": float, "b": int, "c": int}, "does not hold net.c"),
        ({"a": float, "b": Int8}, "net.b is int64 .* in the file, but int8"),
        ({"a": float, "b": Mood}, "net.b: 2 is not a Mood"),
    ],
)
def test_other_fields_are_refused(tmp_path, fields, words):
    layer = layer_of(a=float, b=int)
    layer.a = layer.b = 2
    save(tmp_path / "net", net=layer)
    assert_refused(tmp_path / "net", {"net": layer_of(**fields)}, words)


def test_a_truncated_or_altered_file_never_loads_wrong_values(tmp_path):
    path, layer = tmp_path / "net.npz", layer_of(a=float, b=int)
    layer.a, layer.b = 0.3, 77
    save(path, net=layer)
    data, refused = path.read_bytes(), 0
    for at in range(0, len(data), 3):
        layer.a = layer.b = 0
        path.write_bytes(data[:at])
        assert_refused(path, {"net": layer}, "damaged")
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
        try:
            load(path, net=layer)
        except ValueError:
            refused += 1
            assert (layer.a.tolist(), layer.b.tolist()) == ([0, 0], [0, 0])
        else:  # a byte that means nothing, such as a date
            assert (layer.a.tolist(), layer.b.tolist()) == ([0.3, 0.3], [77, 77])
    assert refused > len(data) / 6


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def repack(path, members=(), edit=None, sign=False, compression=zipfile.ZIP_STORED):
    """Rewrite the file as a valid zip with some members or the header changed, and perhaps new checksums."""
    with zipfile.ZipFile(path) as archive:
        files = {name.removesuffix(".npy"): archive.read(name) for name in archive.namelist()} | dict(members)
    header = json.loads(np.load(io.BytesIO(files.pop("header"))).item())
    if edit:
        edit(header)
    if sign:
        header["content"]["checksums"] = {name: zlib.crc32(data) for name, data in files.items()}
        header["checksum"] = zlib.crc32(json.dumps(header["content"], sort_keys=True).encode())
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in (files | {"header": npy(np.array(json.dumps(header).encode()))}).items():
            archive.writestr(f"{name}.npy", data)


def claiming(shape):
    np.lib.format.write_array_header_1_0(
        buffer := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return buffer.getvalue() + bytes(48)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"members": {"layers/top/x": npy(np.ones((2, 3)))}}, "altered"),
        ({"members": {"stray": npy(1)}}, "added"),
        ({"edit": lambda header: header["content"]["settings"].update(a=1)}, "header was altered"),
        ({"edit": lambda header: header.update(version=3)}, "version 3.*Upgrade"),
        ({"members": {"layers/top/x": claiming((10**9,))}, "sign": True}, "claims a size"),
        (
            {"members": {"layers/top/x": npy(np.ones(500_000))}, "sign": True},
            r"shape \(500000,\) in the file",
        ),
        ({"members": {"layers/top/x": npy(np.full((2, 3), None))}, "sign": True}, "Python objects"),
        ({"compression": zipfile.ZIP_DEFLATED}, "compressed"),
    ],
)
def test_a_rewritten_file_is_refused_without_reading_its_data(path, change, words):
    repack(path, sign=True)
    load(path, **build())
    repack(path, **change)
    layers = build()
    tracemalloc.start()
    try:
        assert_refused(path, layers, words)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_foreign_or_missing_file_is_refused(tmp_path):
    np.savez(tmp_path / "plain.npz", x=np.ones(3))
    assert_refused(tmp_path / "plain.npz", build(), "not written by jlayer_py")
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "missing.npz", **build())
    with pytest.raises(FileNotFoundError, match="folder"):
        save(tmp_path / "missing" / "net.npz", **build())


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: {"net": layer_of(a=int, log=list)}, ValueError, "Unit.log: a file holds numbers"),
        (lambda: {"net": layer_of(a=int)[:1]}, TypeError, "net is a selection"),
        (lambda: {"net": layer_of(a=int).a}, TypeError, "net= takes a layer"),
        (lambda: dict.fromkeys("ab", layer_of(a=int)), ValueError, "give it once"),
        (lambda: {"a/b": layer_of(a=int)}, ValueError, "identifier"),
        (dict, TypeError, "at least one layer"),
    ],
)
def test_what_cannot_be_saved_leaves_the_old_file(path, make, error, words):
    before = path.read_bytes()
    with pytest.raises(error, match=words):
        save(path, **make())
    assert path.read_bytes() == before and os.listdir(path.parent) == [path.name]


SAVER = """
import os, signal, sys, zipfile
from jlayer_py import save
from tests.saving.test_files import build

def stop(archive):
    archive.fp.flush()
    os._exit(9)

zipfile.ZipFile.close = stop
save(sys.argv[1], **build())
"""


def test_a_kill_during_a_save_leaves_the_old_file(path):
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", SAVER, path], cwd=root)
    (draft,) = path.parent.glob(".*.tmp")
    assert done.returncode == 9 and draft.stat().st_size > 1000
    load(path, **(layers := build()))
    assert state(layers) == state(trained())


def test_ctrl_c_during_a_save_leaves_nothing_behind(path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array_header_1_0", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(path, **build())
    assert path.read_bytes() == before and os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions, and links need a privilege")
def test_saving_again_keeps_a_link_and_the_files_permissions(path):
    path.chmod(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    save(link, path=layer_of(a=int))
    load(path, path=layer_of(a=int))
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600


def test_settings_and_arrays_are_read_before_the_layers_are_built(tmp_path):
    arrays = {"turned": np.arange(6, dtype=np.int8).reshape(2, 3).T, "none": np.ones((0, 4)), "one": True}
    settings = {"shape": (2, 3), "gain": np.float32(0.5), "names": {10: "zehn", 9: "neun"}, "limit": np.inf}
    write(tmp_path / "net.npz", trained(), settings=settings, arrays=arrays)
    with SavedFile(tmp_path / "net.npz") as saved:
        assert saved.settings == settings | {"shape": [2, 3], "names": {"10": "zehn", "9": "neun"}}
        for name, array in arrays.items():
            np.testing.assert_array_equal(saved.array(name), array, strict=True)
        with pytest.raises(ValueError, match="does not hold absent"):
            saved.array("absent")
        saved.fill(layers := build(shape=saved.shape("top", "x")))
    assert state(layers) == state(trained())
    with pytest.raises(ValueError, match="must hold numbers"):
        write(tmp_path / "net.npz", {}, arrays={"things": [None]})
    with pytest.raises(TypeError, match="settings hold"):
        write(tmp_path / "net.npz", {}, settings={"rule": len})


def test_an_array_is_poured_into_a_field_as_an_assignment_would_be(tmp_path):
    path, values = tmp_path / "net.npz", np.arange(80_000).reshape(2, -1)
    write(path, {}, arrays={"floats": values * 0.5, "wholes": values})
    layer = Layer[Node](80_000)
    with SavedFile(path) as saved:
        assert saved.array_shape("floats") == (2, 40_000)
        saved.pour("floats", layer.x)
        assert np.array_equal(layer.x, values.ravel() * 0.5)
        saved.pour("wholes", layer[::-1].x)
        assert np.array_equal(layer.x, values.ravel()[::-1])
        with pytest.raises(ValueError, match="Mood"):
            saved.pour("wholes", layer.mood)
        with pytest.raises(ValueError, match="80000"):
            saved.pour("floats", Layer[Node](5).x)
    path.write_bytes(path.read_bytes().replace(np.float64(39_999.5).tobytes(), bytes(8)))
    with SavedFile(path) as saved, pytest.raises(ValueError, match="damaged"):
        saved.pour("floats", layer.x)
