"""A progress bar that appears only once the work has proved slow."""

import time
from typing import Any, Self

DELAY = 2.0


class Progress:
    """Counts `total` steps inside a `with` block, and shows a bar after `DELAY` seconds."""

    def __init__(self, total: float, title: str, show: bool = True) -> None:
        self.total, self.title, self.done = total, title, 0.0
        self.due = time.monotonic() + DELAY if show else float("inf")
        self.bar: Any = None

    def postpone(self) -> None:
        """Count the delay from now."""
        self.due = max(self.due, time.monotonic() + DELAY)

    def advance(self, steps: float = 1) -> None:
        self.done += steps
        if self.bar is not None:
            self.bar.update(steps)
        elif time.monotonic() >= self.due:
            from tqdm import tqdm

            self.bar = tqdm(
                total=self.total, initial=self.done, desc=self.title, unit_scale=True, leave=False
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            self.bar.close()
