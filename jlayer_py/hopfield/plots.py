"""Pictures of patterns, recalls and experiments. Each function draws on `ax`, or a new one, and returns it.

A unit that is on is dark.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jlayer_py.batches import whole_number
from jlayer_py.hopfield.coding import as_array, encode
from jlayer_py.hopfield.experiments import GOOD_OVERLAP, Capacity, LoadCurve, NoiseCurve
from jlayer_py.hopfield.net import Recall
from jlayer_py.hopfield.theory import CRITICAL_LOAD, final_overlap
from jlayer_py.plotting import pyplot

#: For `imshow` of spins. Off is pale and not white, so that a pattern's edge shows.
SHADES: dict[str, Any] = {"cmap": "Greys", "vmin": -1.3, "vmax": 1.2, "interpolation": "nearest"}
_MOST_STEPS = 8


def _axes(ax: Any, size: tuple[float, float] = (5, 3.5)) -> Any:
    return ax if ax is not None else pyplot().subplots(figsize=size, layout="constrained")[1]


def _whole_ticks(axis: Any) -> None:
    axis.get_major_locator().set_params(integer=True, min_n_ticks=1)


def _pictures(patterns: Any) -> np.ndarray:
    """A stack of two-dimensional spins, from one such pattern or a stack."""
    array = as_array(patterns, "the patterns")
    if not 1 <= array.ndim <= 3 or not array.size:
        raise ValueError(f"expected one pattern or a stack of flat or 2-D ones, got the shape {array.shape}")
    return encode(array, "the patterns")[0].reshape((1,) * (3 - array.ndim) + array.shape)


def plot_patterns(
    patterns: Any, titles: Sequence[Any] | None = None, *, columns: int = 8, ax: Any = None
) -> Any:
    """Draw one pattern, or a stack of them side by side, with at most `columns` in a row.

    A stack of flat patterns is one picture, with a row for each.
    """
    pictures = _pictures(patterns)
    count, height, width = pictures.shape
    if titles is not None and len(titles) != count:
        raise ValueError(f"expected a title for each of the {count} patterns, got {len(titles)}")
    columns = min(whole_number(columns, "columns"), count)
    rows = math.ceil(count / columns)
    gap = 0.15 * max(height, width)
    across, down = width + gap, height + gap * (1 if titles is None else 2.5)
    inches = 1.2 / max(across, down)
    ax = _axes(ax, (max(2, inches * across * columns), max(1.5, inches * down * rows)))
    for k, picture in enumerate(pictures):
        left, top = k % columns * across, k // columns * down
        ax.imshow(picture, extent=(left, left + width, top + height, top), **SHADES)
        if titles is not None:
            ax.text(left + width / 2, top - gap / 4, str(titles[k]), ha="center", va="bottom", size="small")
    ax.set(xlim=(-gap / 2, columns * across - gap / 2), ylim=((rows - 1) * down + height, height - down))
    ax.set_axis_off()
    return ax


def plot_energy(energies: Any, *, ax: Any = None) -> Any:
    """Draw the energy of a probe and after each sweep, such as a recall's `energies`."""
    ax = _axes(ax)
    ax.plot(energies, "o-")
    ax.set(xlabel="sweep", ylabel="energy")
    _whole_ticks(ax.xaxis)
    return ax


def plot_recall(result: Recall, *, ax: Any = None) -> Any:
    """Draw a recorded recall: its energy at each sweep, under the states. A long one shows eight of them."""
    if result.history is None or result.energies is None:
        raise ValueError("this recall kept no steps to draw; call recall(probe, record=True)")
    ax = plot_energy(result.energies, ax=_axes(ax, (6, 3.5)))
    last = len(result.history) - 1
    shown = np.unique(np.linspace(0, last, _MOST_STEPS).round().astype(int))
    slot = (last + 1) / len(shown) if last < _MOST_STEPS else last / (len(shown) - 1)
    low, span = result.energies.min(), np.ptp(result.energies) or 1.0
    ax.set(xlim=(-slot / 2, last + slot / 2), ylim=(low - 0.15 * span, low + 2.3 * span))
    for k, sweep in enumerate(shown):
        inset = ax.inset_axes([(k + 0.06) / len(shown), 0.54, 0.88 / len(shown), 0.43])
        state = result.history[sweep]
        inset.imshow(_pictures(state.reshape(-1, state.shape[-1]))[0], **SHADES)
        inset.set(xticks=[], yticks=[])
        inset.set_xlabel(sweep if last >= _MOST_STEPS else "", size="x-small", labelpad=1)
    ax.set_yticks([tick for tick in ax.get_yticks() if low - 0.15 * span <= tick <= low + 1.15 * span])
    ax.set_title(result.summary, size="medium")
    return ax


def plot_weights(net: Any, *, ax: Any = None) -> Any:
    """Draw a network's weight matrix, red for positive and blue for negative, with a colour bar."""
    ax, weights = _axes(ax, (4.5, 3.7)), net.weights
    reach = np.abs(weights).max() or 1
    ax.figure.colorbar(ax.imshow(weights, cmap="RdBu_r", vmin=-reach, vmax=reach), ax=ax, label="weight")
    ax.set(xlabel="from unit", ylabel="to unit")
    return ax


def plot_overlaps(net: Any, state: Any, labels: Sequence[Any] | None = None, *, ax: Any = None) -> Any:
    """Draw a state's overlap with each stored pattern as bars or, for a stack such as a history, as lines."""
    overlaps = net.overlaps(state)
    count = overlaps.shape[-1]
    if labels is not None and len(labels) != count:
        raise ValueError(f"expected a label for each of the {count} patterns, got {len(labels)}")
    ax = _axes(ax)
    _whole_ticks(ax.xaxis)
    if overlaps.ndim == 1:
        ax.bar(range(count), overlaps, tick_label=None if labels is None else list(labels))
    else:
        lines = ax.plot(overlaps, "o-")
        # The legend names the few that end nearest, since there may be hundreds.
        nearest = np.sort(np.argsort(-np.abs(overlaps[-1]))[:_MOST_STEPS])
        names = [f"pattern {k}" if labels is None else str(labels[k]) for k in nearest]
        ax.legend(
            [lines[k] for k in nearest], names, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5)
        )
    ax.axhline(0, color="grey", linewidth=0.5)
    ax.set(xlabel="stored pattern" if overlaps.ndim == 1 else "sweep", ylabel="overlap", ylim=(-1.05, 1.05))
    return ax


def plot_capacity(result: Capacity, *, ax: Any = None) -> Any:
    """Draw a histogram of the patterns stored before the first error, with the predicted mean."""
    ax, counts = _axes(ax), result.counts
    label = f"{result.rule}: {result.mean:.1f} ± {result.std:.1f}"
    ax.hist(counts, np.arange(counts.min() - 0.5, counts.max() + 1), rwidth=0.9, alpha=0.8, label=label)
    if result.theory is not None:
        ax.axvline(result.theory, color="black", linestyle="--", label=f"theory: {result.theory:.1f}")
    _whole_ticks(ax.xaxis)
    return _finish(ax, "patterns stored before the first error", "trials", f"{result.units:,} units")


def plot_load(curve: LoadCurve, *, ax: Any = None) -> Any:
    """Draw recall against load, with the theory for a very large network."""
    ax = _axes(ax)
    ax.plot(curve.loads, curve.overlap, "o-", label=f"{curve.rule}: mean overlap")
    ax.plot(curve.loads, curve.recalled, "s-", label=f"{curve.rule}: overlap ≥ {GOOD_OVERLAP}")
    if curve.overlap_theory is not None:
        loads = np.linspace(0, curve.loads.max(), 400)
        label = f"theory: lost at {CRITICAL_LOAD}"
        ax.plot(loads, [final_overlap(load) for load in loads], "k--", label=label)
    return _finish(ax, "load (patterns / units)", "recall", f"{curve.units:,} units")


def plot_bit_errors(curve: LoadCurve, *, ax: Any = None) -> Any:
    """Draw the share of stored bits that one step would flip against load, with the theory."""
    ax = _axes(ax)
    ax.plot(curve.loads, curve.bit_error, "o", label=curve.rule)
    if curve.bit_error_theory is not None:
        ax.plot(curve.loads, curve.bit_error_theory, "k--", label="theory")
    return _finish(ax, "load (patterns / units)", "share of unstable bits", f"{curve.units:,} units")


def plot_noise(curve: NoiseCurve, *, ax: Any = None) -> Any:
    """Draw recall against the number of wrong units in the probe."""
    ax = _axes(ax)
    ax.plot(curve.flips, curve.overlap, "o-", label=f"{curve.rule}: mean overlap")
    ax.plot(curve.flips, curve.exact, "s-", label=f"{curve.rule}: share recalled exactly")
    _whole_ticks(ax.xaxis)
    return _finish(ax, "flipped units", "recall", f"{curve.count:,} patterns on {curve.units:,} units")


def _finish(ax: Any, xlabel: str, ylabel: str, title: str) -> Any:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.set_title(title, size="medium")
    ax.legend(fontsize="small")
    return ax
