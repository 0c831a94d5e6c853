"""The plots, the lab under mouse events, and the two examples."""

import gc
import runpy
import sys

import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from PIL import Image

from examples import exercises, repair_images
from jlayer_py import hopfield
from jlayer_py.hopfield import HopfieldNet, Lab, letters, noisy
from jlayer_py.plotting import pyplot

PATTERNS = letters("TXO")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example.py"])
    yield
    pyplot().close("all")


def shown(ax):
    return np.array([image.get_array() for image in ax.images])


def heights(ax):
    return [np.asarray(line.get_ydata()).tolist() for line in ax.lines]


def test_plots_of_a_network_show_its_data_on_the_given_axes():
    net, axes = HopfieldNet((10, 10)), pyplot().subplots(1, 5)[1]
    net.store(PATTERNS > 0)
    result = net.recall(noisy(PATTERNS[1], 20, rng=0), rng=0, record=True)
    assert hopfield.plot_patterns(net.patterns, "TXO", ax=axes[0]) is axes[0]
    assert (shown(axes[0]) == PATTERNS).all() and [text.get_text() for text in axes[0].texts] == list("TXO")
    assert heights(hopfield.plot_recall(result, ax=axes[1])) == [result.energies.tolist()]
    assert [(shown(inset)[0] > 0).tolist() for inset in axes[1].child_axes] == result.history.tolist()
    assert (shown(hopfield.plot_weights(net, ax=axes[2])) == net.weights).all()
    bars = hopfield.plot_overlaps(net, result.state, "TXO", ax=axes[3]).patches
    assert [bar.get_height() for bar in bars] == net.overlaps(PATTERNS[1]).tolist()
    lines = heights(hopfield.plot_overlaps(net, result.history, ax=axes[4]))
    assert lines[:3] == net.overlaps(result.history).T.tolist()
    assert len(pyplot().get_fignums()) == 1
    with pytest.raises(ValueError, match="record=True"):
        hopfield.plot_recall(net.recall(PATTERNS[0]))


@pytest.mark.parametrize("rule", ["hebb", "storkey"])
def test_plots_of_experiments_show_their_data_and_any_theory(rule):
    options, theory = {"rule": rule, "trials": 3, "rng": 0}, rule == "hebb"
    ax = hopfield.plot_capacity(hopfield.capacity(16, **options))
    assert sum(bar.get_height() for bar in ax.patches) == 3 and len(ax.lines) == theory
    load, noise = hopfield.recall_against_load(16, **options), hopfield.recall_against_noise(16, 2, **options)
    lines = heights(hopfield.plot_load(load))
    assert lines[:2] == [load.overlap.tolist(), load.recalled.tolist()] and len(lines) == 2 + theory
    assert heights(hopfield.plot_bit_errors(load))[0] == load.bit_error.tolist()
    assert heights(hopfield.plot_noise(noise)) == [noise.overlap.tolist(), noise.exact.tolist()]


class Mouse:
    """Sends events to a lab's canvas at the pixels where things are."""

    def __init__(self, lab):
        self.lab, self.canvas = lab, lab.figure.canvas
        # Rendering after each event would take most of the time.
        self.canvas.draw()
        self.canvas.draw = lambda: None

    def send(self, name, point, button=1):
        self.canvas.callbacks.process(name, MouseEvent(name, self.canvas, *point, button))

    def drag(self, *points, button=1):
        self.send("button_press_event", points[0], button)
        for point in points[1:]:
            self.send("motion_notify_event", point, button)
        self.send("button_release_event", points[-1], button)

    def cell(self, row, column):
        return self.lab.grid.transData.transform((column, row))

    def press(self, *labels):
        for label in labels:
            self.drag(self.lab.buttons[label].ax.transAxes.transform((0.5, 0.5)))
        return self.lab.status.get_text().replace("\n", " ")

    def lit(self):
        return [tuple(cell) for cell in np.argwhere(shown(self.lab.grid)[0] > 0).tolist()]


def test_a_click_flips_a_cell_and_a_drag_paints_its_path():
    mouse = Mouse(Lab((4, 6)))
    mouse.drag(mouse.cell(1, 2))
    mouse.send("motion_notify_event", mouse.cell(3, 3), None)
    mouse.drag(mouse.cell(3, 3), button=3)
    assert mouse.lit() == [(1, 2)]
    mouse.drag(mouse.cell(1, 0), mouse.cell(1, 5))
    assert mouse.lit() == [(1, column) for column in range(6)]
    mouse.drag(mouse.cell(1, 1), mouse.cell(1, 5))
    assert mouse.lit() == [(1, 0)]
    mouse.drag(mouse.cell(3, 0), (1, 1), mouse.cell(3, 5))
    assert mouse.lit() == [(1, 0), (3, 0), (3, 5)]


def test_a_drawing_is_memorized_spoiled_and_recalled():
    lab = Lab(rng=0)
    mouse = Mouse(lab)
    assert "Nothing is stored" in mouse.press("Test step")
    mouse.drag(mouse.cell(0, 0), mouse.cell(9, 9), mouse.cell(9, 0))
    drawing = mouse.lit()
    mouse.press("Memorize", "Random", "Memorize", "Clear")
    assert not mouse.lit() and (shown(lab.shelf) == lab.net.patterns).all() and len(lab.shelf.images) == 2
    lab.shelf.apply_aspect()
    mouse.drag(lab.shelf.transData.transform((5, 5)))
    assert mouse.lit() == drawing
    mouse.press("Add noise")
    assert len(set(mouse.lit()) ^ set(drawing)) == 10
    assert "10 of 100 cells changed. Test again" in mouse.press("Test step")
    assert "Settled at pattern 0" in mouse.press("Test step") and mouse.lit() == drawing
    before, after, confirmed = heights(lab.chart)[0]
    assert before > after == confirmed == lab.net.energy(lab.state)
    assert "Settled at pattern 0" in mouse.press("Add noise", "Add noise", "Test to end")
    mouse.press("Forget")
    assert not lab.shelf.images and not lab.net.weights.any() and mouse.lit() == drawing


def test_the_lab_shows_which_patterns_are_unstable_and_another_rule_mends_them():
    lab = Lab(patterns=letters("EFP"))
    mouse = Mouse(lab)
    assert "patterns 0, 2 are not stable" in mouse.press()
    assert [text.get_text() for text in lab.shelf.texts] == ["0 !", "1", "2 !"]
    mouse.drag(lab.rules.labels[2].get_window_extent().corners().mean(axis=0))
    assert lab.net.rule == "pseudo_inverse" and "not stable" not in mouse.press()
    assert (lab.net.patterns == letters("EFP")).all()


def test_the_lab_lives_as_long_as_its_figure():
    grid = Lab().grid
    gc.collect()
    canvas, name = grid.figure.canvas, "button_press_event"
    canvas.callbacks.process(name, MouseEvent(name, canvas, *grid.transData.transform((0, 0)), 1))
    assert shown(grid)[0, 0, 0] == 1


def test_one_command_starts_the_lab(capsys):
    sys.argv += ["--size", "5", "--letters", "AB"]
    runpy.run_module("jlayer_py.hopfield", run_name="__main__")
    assert "lab.png" in capsys.readouterr().out
    sys.argv += ["--size", "4"]
    with pytest.raises(SystemExit):
        runpy.run_module("jlayer_py.hopfield", run_name="__main__")
    assert "at least (5, 5)" in capsys.readouterr().err


def test_the_image_example_repairs_files(capsys):
    files = {"t.png": PATTERNS[0], "x.jpg": PATTERNS[1], "torn.png": noisy(PATTERNS[1], 15, rng=0)}
    for name, pattern in files.items():
        Image.fromarray(pattern < 0).resize((120, 90)).save(name)
    sys.argv += ["t.png", "x.jpg", "--size", "20", "--repair", "torn.png"]
    repair_images.main()
    assert capsys.readouterr().out.startswith("torn: exactly x\nSaved")
    del sys.argv[1:]
    repair_images.main()
    assert capsys.readouterr().out.count(": exactly") == 8
    sys.argv += ["missing.png"]
    with pytest.raises(SystemExit):
        repair_images.main()
    assert "missing.png" in capsys.readouterr().err


def test_the_exercises_answer_every_question(capsys):
    exercises.main()
    printed = capsys.readouterr().out
    assert [line[0] for line in printed.splitlines() if line[1:2] == "."] == list("12345612345")
    for answer in "16 are stable; up to 5 repair", "0 weights differ", "4.0 +- 1.0", "holds 8 of 8":
        assert answer in printed
