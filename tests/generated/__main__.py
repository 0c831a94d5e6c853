"""A long campaign of generated methods: `./run -m tests.generated --count 5000 --seed 1`."""

import argparse
import collections
import itertools
import os
import sys
import tempfile
import time
import warnings

from tests.generated.shrink import shrink
from tests.generated.strategies import sharing_cases, stream
from tests.generated.worker import Worker


def report(worker, number, case, fault, seconds):
    kind, details = fault[0], {repr(case): fault[1]}

    def still_fails(smaller):
        found, details[repr(smaller)] = worker.check(smaller)
        return found == kind

    case = shrink(case, still_fails, seconds)
    print(f"\nFAULT in method {number}: {details[repr(case)]}\n{case.text}{case!r}\n", flush=True)


def cases(options):
    """Under "both", one case in four is of the grammar of numbers, whose cases take longer."""
    numbers, sharing = stream(options.seed), sharing_cases(options.seed)
    turns = {"numbers": [numbers], "sharing": [sharing], "both": [numbers, sharing, sharing, sharing]}
    return map(next, itertools.cycle(turns[options.grammar]))


def main():
    parser = argparse.ArgumentParser(description="Check both engines on generated methods and programs.")
    parser.add_argument("--count", type=int, default=1000, help="how many methods to try")
    parser.add_argument("--grammar", choices=["both", "numbers", "sharing"], default="both")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shrink", type=float, default=30, help="seconds to spend on making a fault smaller")
    parser.add_argument("--without", default="", metavar="PASS", help="switch off a pass, such as speculate")
    options = parser.parse_args()
    warnings.simplefilter("ignore", SyntaxWarning)
    totals, worker, start = (
        collections.Counter(faults=0, fallbacks=0),
        Worker(options.without),
        time.monotonic(),
    )
    with tempfile.TemporaryDirectory(prefix="jlayer-generated-") as folder:
        os.environ.setdefault("JLAYER_CACHE_DIR", folder)
        try:
            for number, case in enumerate(itertools.islice(cases(options), options.count), 1):
                kind, found = worker.check(case)
                totals.update({"methods": 1, "faults": 1, f"fault: {kind}": 1} if kind else found)
                if kind:
                    report(worker, number, case, (kind, found), options.shrink)
                if number % 100 == 0:
                    print(f"{number} methods, {totals['faults']} faults", file=sys.stderr, flush=True)
        except KeyboardInterrupt:
            print("Interrupted.")
        finally:
            worker.stop()
    print(*(f"{count:7} {name}" for name, count in sorted(totals.items())), sep="\n")
    print(f"{60 * totals['methods'] / (time.monotonic() - start):7.0f} methods a minute")
    return 1 if totals["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
