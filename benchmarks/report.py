"""The Markdown table, and the description of the machine above it."""

import os
import platform
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import threadpoolctl

COLUMNS = ("Work", "Ours", "Baseline", "Ratio", "Target", "Met", "Others")
SCALES = {
    "s": ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    "B": ((1e6, "MB"), (1e3, "kB"), (1, "B")),
}


def machine():
    """The hardware and the versions, which every figure depends on."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor()
    installed = filter(find_spec, ("jlayer_py", "numpy", "scipy", "llvmlite", "numba", "jax", "taichi"))
    packages = ", ".join(f"{name} {version(name)}" for name in installed)
    blas = ", ".join(
        f"{pool['internal_api']} {pool['version']} "
        f"({pool.get('architecture')} kernels, {pool['num_threads']} threads)"
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    )
    return (
        f"- {processor}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}\n"
        f"- Python {platform.python_version()}, {packages}\n"
        f"- BLAS: {blas or 'unknown'}\n"
        "- Each figure is the best of many. Ratio is the baseline's figure over ours, so more is better."
    )


def line(*cells):
    return (
        "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |" * (len(COLUMNS) - len(cells) + 1)
    )


def heading(group):
    return f"\n### {group}\n\n{line(*COLUMNS)}\n{'|---' * len(COLUMNS)}|"


def digits(value):
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def amount(value, unit):
    scale, name = next((pair for pair in SCALES[unit] if value >= pair[0]), SCALES[unit][-1])
    return f"{digits(value / scale)} {name}"


def verdict(met):
    return "" if not met else "yes" if all(met) else "**no**"


def result(row, figures, note):
    """The line for a row, from the best figure of each contender."""
    ours, baseline = figures["ours"], figures.get("baseline")
    goals = {}
    if row.target is not None:
        goals[f"{digits(row.target)}x"] = baseline >= row.target * ours
    if row.limit is not None:
        goals[amount(row.limit, row.unit)] = ours <= row.limit
    for name, factor in row.within.items():
        label = row.against if name == "baseline" else name
        goals[f"within {factor:g}x of {label}"] = ours <= factor * figures[name]
    others = [
        f"{name} {amount(figure, row.unit)} (ours is {digits(ours / figure)}x that)"
        for name, figure in figures.items()
        if name not in ("ours", "baseline")
    ]
    return line(
        row.name,
        amount(ours, row.unit),
        "" if baseline is None else f"{row.against} {amount(baseline, row.unit)}",
        "" if baseline is None else f"{digits(baseline / ours)}x",
        "; ".join(goals),
        verdict(list(goals.values())),
        "; ".join([*others, note] if note else others),
    )
