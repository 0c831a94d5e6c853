"""Speed and memory against the alternatives. `python -m benchmarks --help` says how to run them."""
