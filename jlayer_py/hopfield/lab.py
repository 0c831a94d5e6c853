"""A window in which to draw patterns, store them and watch them come back."""

import math
import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from jlayer_py.batches import Seed
from jlayer_py.hopfield.coding import read_one, read_shape, read_stack
from jlayer_py.hopfield.memory import UnstablePatternWarning
from jlayer_py.hopfield.net import HopfieldNet
from jlayer_py.hopfield.patterns import noisy, random_patterns
from jlayer_py.hopfield.plots import SHADES, plot_energy, plot_patterns
from jlayer_py.hopfield.rules import RULES
from jlayer_py.plotting import pyplot

_NOISE = 0.1
_LARGEST = 64 * 64


class Lab:
    """The lab's figure. Show it with `matplotlib.pyplot.show()`, or run `python -m jlayer_py.hopfield`.

    Parameters
    ----------
    shape
        The rows and columns of the grid, with at most 4,096 cells.
    rule
        The learning rule to start with.
    patterns
        Patterns to have stored at the start.
    rng
        A seed or a `Generator`, for the noise, the random patterns and the order of updates.

    Attributes
    ----------
    net : HopfieldNet
    state : ndarray
        What the grid shows, as -1 and 1.
    energies : list of float
        The energy of the latest drawing, and after each sweep since.
    """

    def __init__(
        self, shape: Any = (10, 10), rule: str = "hebb", *, patterns: Any = None, rng: Seed = None
    ) -> None:
        shape = read_shape(shape)
        if len(shape) != 2 or math.prod(shape) > _LARGEST:
            raise ValueError(f"the lab needs (rows, columns) with at most {_LARGEST:,} cells, got {shape}")
        self.net, self.rng = HopfieldNet(shape, rule), np.random.default_rng(rng)
        self.state = np.full(shape, -1)
        self.energies: list[float] = []
        self._drawing, self._ink = False, 1
        self._pen: tuple[int, int] | None = None
        spins = read_stack(self.net.patterns if patterns is None else patterns, shape, "the patterns")[0]
        self._lay_out()
        self._store(spins.reshape(-1, *shape), "Click or drag to draw, then press Memorize.")

    def _lay_out(self) -> None:
        self.figure = figure = pyplot().figure(figsize=(10, 6.2))
        from matplotlib.widgets import Button, RadioButtons

        figure.canvas.manager.set_window_title("Hopfield lab")
        self.grid = figure.add_axes((0.03, 0.25, 0.42, 0.68), title="Click or drag to draw")
        self.shelf = figure.add_axes((0.5, 0.62, 0.48, 0.31))
        self.chart = figure.add_axes((0.56, 0.31, 0.41, 0.24))
        self.status = figure.text(0.03, 0.2, "", va="top")
        self._picture = self.grid.imshow(self.state, **SHADES)
        rows, columns = self.state.shape
        self.grid.hlines(np.arange(rows) + 0.5, -0.5, columns - 0.5, "white", linewidth=0.7)
        self.grid.vlines(np.arange(columns) + 0.5, -0.5, rows - 0.5, "white", linewidth=0.7)
        self.grid.set(xticks=[], yticks=[], xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))

        actions: dict[str, Callable[[], None]] = {
            "Memorize": self.memorize,
            "Random": self.randomize,
            "Add noise": self.add_noise,
            "Test step": self.step,
            "Test to end": self.settle,
            "Clear": self.clear,
            "Forget": self.forget,
        }
        self.buttons = {}
        for k, (label, action) in enumerate(actions.items()):
            self.buttons[label] = Button(figure.add_axes((0.03 + 0.113 * k, 0.025, 0.105, 0.07)), label)
            self.buttons[label].on_clicked(lambda _, action=action: action())  # type: ignore[misc]
        self.rules = RadioButtons(
            figure.add_axes((0.825, 0.01, 0.16, 0.11)), RULES, RULES.index(self.net.rule)
        )
        self.rules.on_clicked(self._use_rule)
        # Matplotlib holds bound methods weakly; a lambda keeps the lab alive as long as its figure.
        for name in ("button_press_event", "motion_notify_event", "button_release_event"):
            figure.canvas.mpl_connect(name, lambda event: self._on_mouse(event))

    def memorize(self) -> None:
        """Store what the grid shows."""
        self._store([*self.net.patterns, self.state], f"Stored as pattern {len(self.net.patterns)}.")

    def forget(self) -> None:
        """Drop every stored pattern. The drawing stays."""
        self._store([], "Forgot every pattern.")

    def clear(self) -> None:
        """Turn every cell off. The stored patterns stay."""
        self.show(np.full_like(self.state, -1), "Cleared the grid.")

    def randomize(self) -> None:
        """Fill the grid with a random pattern."""
        self.show(random_patterns(1, self.state.shape, rng=self.rng)[0], "A random pattern.")

    def add_noise(self) -> None:
        """Flip a tenth of the cells."""
        flips = max(1, round(_NOISE * self.state.size))
        self.show(noisy(self.state, flips, rng=self.rng), f"Flipped {flips} of {self.state.size} cells.")

    def step(self) -> None:
        """Update every unit once, in a random order."""
        self._test(max_sweeps=1)

    def settle(self) -> None:
        """Sweep until nothing changes."""
        self._test()

    def show(self, pattern: Any, message: str = "") -> None:
        """Put a pattern on the grid, as the start of a new test."""
        self.state = read_one(pattern, self.net.shape, "the pattern")[0].reshape(self.net.shape).astype(int)
        self.energies = [self.net.energy(self.state)]
        self._refresh(message)

    def _test(self, **limit: Any) -> None:
        if not len(self.net.patterns):
            self._refresh("Nothing is stored yet. Draw a pattern and press Memorize.")
            return
        result = self.net.recall(self.state, rng=self.rng, record=True, **limit)
        assert result.energies is not None
        changed, self.state = np.count_nonzero(result.state != self.state), result.state
        self.energies += result.energies[1:].tolist()
        now = f"Settled at {result.found}" if result.outcome == "fixed_point" else "Test again to go on"
        self._refresh(f"{changed} of {self.state.size} cells changed. {now}.")

    def _use_rule(self, rule: Any) -> None:
        self._store(self.net.patterns, f"The patterns are now stored by the rule {rule}.", rule)

    def _store(self, patterns: Any, message: str, rule: str | None = None) -> None:
        """Start again with a network that holds these patterns."""
        self.net = HopfieldNet(self.net.shape, rule or self.net.rule)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UnstablePatternWarning)
            if len(patterns):
                self.net.store(np.array(patterns, int))
        self.shelf.clear()
        self.shelf.set_axis_off()
        if count := len(self.net.patterns):
            unstable = self.net.unstable_patterns()
            titles = [f"{k} !" if k in unstable else k for k in range(count)]
            plot_patterns(self.net.patterns, titles, columns=math.ceil(math.sqrt(3 * count)), ax=self.shelf)
        self.shelf.set_title("Stored patterns: click one to load it" if count else "No stored patterns")
        self.show(self.state, " ".join([message, *(str(warning.message) for warning in caught)]))

    def _refresh(self, message: str) -> None:
        self._picture.set_data(self.state)
        self.status.set_text(textwrap.fill(message, 125))
        self.chart.clear()
        plot_energy(self.energies, ax=self.chart)
        self.chart.set_xlim(-0.3, max(4, len(self.energies)) - 0.7)
        self.chart.set_title(f"Energy {self.energies[-1] + 0:.6g}", size="medium")
        self.figure.canvas.draw_idle()

    def _on_mouse(self, event: Any) -> None:
        pressed = event.name == "button_press_event" and event.button == 1
        if event.name == "button_release_event" or self.figure.canvas.widgetlock.locked():
            self._drawing = False
        elif event.inaxes is self.grid and (pressed or self._drawing):
            self._draw(event, pressed)
        elif event.inaxes is self.shelf and pressed:
            for k, image in enumerate(self.shelf.images):
                if image.contains(event)[0]:
                    self.show(self.net.patterns[k], f"Loaded pattern {k}.")
        else:
            self._pen = None

    def _draw(self, event: Any, pressed: bool) -> None:
        """A press flips a cell, and a drag paints that colour along its path."""
        row, column = np.clip(np.round([event.ydata, event.xdata]), 0, np.subtract(self.net.shape, 1))
        cell = int(row), int(column)
        if pressed:
            self._drawing, self._ink, self._pen = True, -self.state[cell], None
        if cell != self._pen:
            # A quick drag reports only some of the cells that it crosses.
            start, self._pen = self._pen or cell, cell
            path = np.linspace(start, cell, np.abs(np.subtract(cell, start)).max() + 1).round().astype(int)
            self.state[tuple(path.T)] = self._ink
            self.show(self.state)
