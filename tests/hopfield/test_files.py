"""Saved networks, and patterns from image files."""

import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jlayer_py.hopfield import HopfieldNet, letters, random_patterns, read_image
from jlayer_py.saving import SavedFile, write

VERSION_1 = Path(__file__).parent.parent / "data" / "hopfield_version_1.npz"


@pytest.mark.parametrize("rule", ["hebb", "storkey", "pseudo_inverse"])
@pytest.mark.parametrize("count", [0, 3])
def test_a_loaded_network_carries_on_like_the_saved_one(tmp_path, rule, count):
    patterns = (random_patterns(5, (4, 5), rng=0) > 0).astype(np.uint8) * 255
    net = HopfieldNet((4, 5), rule, binary=True, threshold=np.linspace(0, 0.1, 20).reshape(4, 5))
    net.store(patterns[:count], check=False)
    net.save(tmp_path / "net.npz")
    loaded = HopfieldNet.load(tmp_path / "net.npz")
    assert repr(loaded) == repr(net)
    for each in net, loaded:
        each.store(patterns[3], check=False)
    for name in "weights", "patterns", "threshold":
        np.testing.assert_array_equal(getattr(loaded, name), getattr(net, name), strict=True)
    assert repr(loaded.recall(patterns[4], rng=0)) == repr(net.recall(patterns[4], rng=0))


def test_wide_weights_are_saved(tmp_path):
    net = HopfieldNet(2)
    net.store(np.ones((40_000, 2)))
    net.save(tmp_path / "net.npz")
    assert HopfieldNet.load(tmp_path / "net.npz").weights[0, 1] == 40_000


def test_a_file_of_version_1_loads():
    net = HopfieldNet.load(VERSION_1)
    assert repr(net) == "<HopfieldNet: 2x3 bipolar units, rule 'hebb', threshold 0.5, 2 patterns>"
    assert net.weights[0].tolist() == [0, 0, 2, -2, 0, -2]
    result = net.recall([[0, 1, 1], [0, 0, 0]], "sequential")
    assert (result.match, result.state.dtype) == (0, bool)


def test_a_damaged_file_is_refused(tmp_path):
    data, path = VERSION_1.read_bytes(), tmp_path / "net.npz"
    at = data.index(np.array([0, 0, 2, -2], "<i2").tobytes())
    for damaged in data[:-30], data[:at] + b"\1" + data[at + 1 :]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="net.npz"):
            HopfieldNet.load(path)


@pytest.mark.parametrize(
    "settings, arrays, message",
    [
        ({"network": None}, {}, "layers; use jlayer_py.load"),
        ({"network": "GradedHopfieldNet"}, {}, "use GradedHopfieldNet.load"),
        ({"options": {"shape": [10**6]}}, {}, "size"),
        ({"options": {"shape": [6], "rule": "oja"}}, {}, "oja"),
        ({"coding": [3, 7, "int64"]}, {}, "coding"),
        ({}, {"patterns": np.full((2, 6), 5)}, "patterns"),
        ({}, {"weights": np.full((6, 6), 0.5)}, "0.5"),
    ],
)
def test_a_file_that_holds_something_else_is_refused(tmp_path, settings, arrays, message):
    with SavedFile(VERSION_1) as saved:
        good = {name: saved.array(name) for name in ("patterns", "weights")}
        write(tmp_path / "net.npz", {}, settings=saved.settings | settings, arrays=good | arrays)
    with pytest.raises(ValueError, match=message):
        HopfieldNet.load(tmp_path / "net.npz")


LETTER = letters("F", (5, 10))[0]
INK = letters("F", (40, 80))[0] > 0


def drawn(ink, paper, dtype=np.uint8):
    return Image.fromarray(np.array([paper, ink], dtype)[INK.astype(int)])


def palette():
    image = drawn(1, 0).convert("P")
    image.putpalette([0, 0, 0, 0, 0, 90])
    return image


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize(
    "name, image, options",
    [
        ("grey.png", drawn(0, 255), {}),
        ("one bit.png", drawn(False, True, bool), {}),
        ("sixteen bits.png", drawn(9000, 60000, np.uint16), {}),
        ("sixteen bits, clear.png", drawn(9000, 0, np.uint16), {"transparency": 0}),
        ("yellow on white.png", drawn((255, 220, 0), (255, 255, 255)), {}),
        ("blue on green.png", drawn((0, 0, 255), (0, 200, 0)), {}),
        ("black on clear black.png", drawn((0, 0, 0, 255), (0, 0, 0, 0)), {}),
        ("grey and alpha.png", drawn((0, 255), (0, 0)), {}),
        ("colour key.png", drawn((90, 0, 0), (0, 0, 0)), {"transparency": (0, 0, 0)}),
        ("palette.png", palette(), {"transparency": 0}),
        ("palette.gif", palette(), {"transparency": 0}),
        ("dim PHOTO é.JPG", drawn((20, 20, 20), (90, 80, 70)), {"progressive": True}),
        ("print.jpg", drawn(0, 255).convert("CMYK"), {}),
        ("phone.jpg", drawn(0, 255).rotate(90, expand=True), {"exif": turned(6)}),
        ("upside down.png", drawn(0, 255).rotate(180), {"exif": turned(3)}),
        ("really a jpeg.png", drawn(0, 255), {"format": "JPEG"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_image_reads_as_a_person_sees_it(tmp_path, name, image, options):
    image.save(tmp_path / name, **options)
    np.testing.assert_array_equal(read_image(tmp_path / name) > 0, INK)
    np.testing.assert_array_equal(read_image(str(tmp_path / name), (5, 10)), LETTER)


@pytest.mark.parametrize(
    "ink, paper, threshold, expected", [(250, 255, None, -1), (0, 5, None, 1), (150, 255, 0.5, -1)]
)
def test_a_flat_image_or_a_low_threshold_gives_one_tone(tmp_path, ink, paper, threshold, expected):
    drawn(ink, paper).save(tmp_path / "flat.png")
    assert (read_image(tmp_path / "flat.png", threshold=threshold) == expected).all()


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_damaged_image_is_refused_by_name(tmp_path, suffix):
    path = tmp_path / f"torn.{suffix}"
    with pytest.raises(FileNotFoundError):
        read_image(path)
    drawn(0, 255).save(path)
    data = path.read_bytes()
    altered = [data[:50] + bytes([data[50] ^ 1]) + data[51:]] * (suffix == "png")
    for damaged in b"", b"<html>", data[:20], data[: len(data) // 2], data[:-25], *altered:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"cannot read .*torn.{suffix}"):
            read_image(path)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [("pbm", "1"), ("pgm", "L"), ("pgm", "I"), ("ppm", "RGB"), ("tif", "1"), ("tif", "CMYK"), ("tif", "F")]
    + [("tif", "I"), ("tif", "I;16"), ("tga", "RGB")],
)
def test_other_formats_give_the_same_pattern(tmp_path, suffix, mode):
    deep = mode == "I;16" or (suffix, mode) == ("pgm", "I")
    image = Image.fromarray(np.where(INK, 0, 65535).astype(np.uint16)) if deep else drawn(0, 255)
    image.convert(mode).save(tmp_path / f"letter.{suffix}")
    np.testing.assert_array_equal(read_image(tmp_path / f"letter.{suffix}") > 0, INK)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_a_turned_photo_is_upright_even_with_a_mistyped_tag(tmp_path, suffix):
    # Orientation 6, and a resolution that is text where it should be a fraction.
    tags = struct.pack("<HHIHH", 0x112, 3, 1, 6, 0) + struct.pack("<HHI4s", 0x11A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    options = {"exif": exif, "quality": 100} if suffix == "jpg" else {"tiffinfo": {0x112: 6}}
    drawn(0, 255).rotate(90, expand=True).save(tmp_path / f"photo.{suffix}", **options)
    np.testing.assert_array_equal(read_image(tmp_path / f"photo.{suffix}") > 0, INK)
