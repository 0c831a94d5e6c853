"""Measure jlayer_py against its baselines, and print a Markdown table."""

import argparse
import importlib
import pkgutil
import statistics
import sys
import traceback
import warnings
from collections import defaultdict
from pathlib import Path

from benchmarks import report
from benchmarks.harness import FOLDERS, choose_baseline, measure, verify
from jlayer_py import InterpretedWarning


def groups(only):
    """The rows of each module here that has `rows()`. If `only` is all modules, no other is imported."""
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    names = only if only and set(only) <= set(names) else names
    modules = {name: importlib.import_module(f"benchmarks.{name}") for name in names if name != "__main__"}
    return {name: list(module.rows()) for name, module in modules.items() if hasattr(module, "rows")}


def select(words):
    """The rows of the groups that are named, and the rows whose names hold one of the other words."""
    found = groups(words)
    chosen = set() if words else {id(row) for rows in found.values() for row in rows}
    for word in words:
        matches = found.get(word) or [
            row for rows in found.values() for row in rows if word.lower() in row.name.lower()
        ]
        if not matches:
            sys.exit(f"No group or row matches {word!r}. The groups are: {', '.join(groups([]))}.")
        chosen.update(map(id, matches))
    return {name: (rows, [row for row in rows if id(row) in chosen]) for name, rows in found.items()}


def run(row, options):
    """Print the line of one row, and return its figures."""
    case = row.build()
    verify(case)
    if options.check:
        print(report.line(row.name, "agrees" if case.check else "runs"), flush=True)
        return {}
    row, figures = choose_baseline(row, measure(case, options.seconds))
    print(report.result(row, figures, case.note() if case.note else ""), flush=True)
    return figures


def run_group(every, chosen, options):
    """Print the chosen rows and their means, and return the number that raised."""
    ratios, failures = defaultdict(list), 0
    for row in chosen:
        try:
            figures = run(row, options)
        except Exception as error:
            # One broken row should not cost the rest of a long run.
            traceback.print_exc()
            print(report.line(row.name, f"**{type(error).__name__}**", "", "", "", "**no**"), flush=True)
            failures += 1
        else:
            if row.mean and figures:
                ratios[row.mean].append(figures["baseline"] / figures["ours"])
    for mean, values in ratios.items():
        value, count = statistics.geometric_mean(values), sum(row.mean == mean for row in every)
        met = [value >= mean.target] if len(values) == count else []
        name = f"**{mean.name}**, geometric mean of {len(values)} of {count}"
        print(report.line(name, "", "", f"{report.digits(value)}x", f"{mean.target:g}x", report.verdict(met)))
    return failures


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="NAME", help="a group, or part of a row's name")
    parser.add_argument("--list", action="store_true", help="name the groups and rows, and run nothing")
    parser.add_argument("--check", action="store_true", help="check that the contenders agree; time nothing")
    parser.add_argument("--seconds", type=float, default=1.0, help="time to spend on a row (default 1)")
    parser.add_argument("--gset", type=Path, metavar="FOLDER", help="the Gset graphs, for the Max-Cut rows")
    options = parser.parse_args()
    FOLDERS["gset"] = options.gset
    warnings.simplefilter("error", InterpretedWarning)

    selected = {name: rows for name, rows in select(options.words).items() if rows[1]}
    if options.list:
        for name, (_, chosen) in selected.items():
            print(name, *(row.name for row in chosen), sep="\n    ")
        return 0
    print(report.machine())
    failures = 0
    for name, (every, chosen) in selected.items():
        print(report.heading(name))
        failures += run_group(every, chosen, options)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
