"""Each example runs from top to bottom and leaves a picture; `show` puts it in the right place."""

import importlib
import re
import sys

import numpy as np
import pytest
from PIL import Image

from jlayer_py.plotting import pyplot, show


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example.py"])
    yield tmp_path
    pyplot().close("all")


@pytest.mark.parametrize(
    "name, printed",
    [
        ("life", "1223 cells lived at first, and 600 after 40"),
        ("kohonen", r"At first, the nearest unit is 0\.6.*narrow one, the nearest unit is 0\.0[5-8]"),
        ("encoder", r"fell from 1\.3\d+ to 0\.[01]\d+"),
        ("perceptron", "The clouds are separated"),
        ("ising", r"T = 1.5: energy per site -1\.[89].*T = 3.5: energy per site -0\.[67]"),
        ("magnetisation", r"T = 1.5: 0\.98\d, and 0.986.*T = 2.0: 0\.91\d, and 0.911.*T = 3.0: 0\.0[2-6]"),
        ("neural_field", r"waves of 1[12]\.\d.*every 1[12]\.\d.*every 1[1-3]\.\d"),
        ("heat", r"hottest 100.0, mean (\S+)\n.*mean \1\n.*mean \1\n"),
        ("mandelbrot", r"19\.\d% of the points"),
        ("epidemic", r"(1[5-9]\d|200) of 200 people"),
    ],
)
def test_the_example_prints_its_result_and_saves_a_picture(capsys, name, printed):
    sys.argv += ["--save", "out.png"]
    importlib.import_module(f"examples.{name}").main()
    assert re.search(printed, capsys.readouterr().out, re.DOTALL)
    with Image.open("out.png") as picture:
        assert (np.asarray(picture.convert("L")) < 200).mean() > 0.02


def figure():
    return pyplot().figure(figsize=(0.5, 0.5))


def fading():
    from matplotlib.animation import FuncAnimation

    canvas = figure()
    sheet = canvas.add_artist(pyplot().Rectangle((-1, -1), 3, 3))
    return FuncAnimation(canvas, sheet.set_color, ["white", "gray", "black"])


def test_with_no_screen_a_picture_is_saved_under_its_name(folder, capsys):
    show(figure(), "still")
    show(fading(), "moving")
    assert str(folder / "still.png") in capsys.readouterr().out
    with Image.open("still.png") as still, Image.open("moving.gif") as moving:
        assert (still.format, moving.n_frames) == ("PNG", 3)


def test_an_animation_saved_as_a_still_gives_its_last_frame():
    sys.argv += ["--other", "--save", "new/last.png"]
    show(fading(), "moving")
    with Image.open("new/last.png") as picture:
        assert picture.convert("L").getextrema() == (0, 0)


def test_with_a_screen_a_window_opens_unless_saving_is_asked_for(folder, monkeypatch):
    windows = []
    monkeypatch.setattr(pyplot(), "get_backend", lambda: "TkAgg")
    monkeypatch.setattr(pyplot(), "show", lambda: windows.append("opened"))
    show(figure(), "still")
    sys.argv += ["--save=asked.png"]
    show(figure(), "still")
    assert windows == ["opened"]
    assert [path.name for path in folder.iterdir()] == ["asked.png"]


def test_without_matplotlib_the_error_names_the_extra():
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ImportError, match="plot extra"):
        patch.setitem(sys.modules, "matplotlib.pyplot", None)
        pyplot()
