import subprocess
import sys
from pathlib import Path

USERS_FILE = """
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from jlayer_py import Int8, Layer, LayerParam, Links, Vector, layer_field, layer_method, layer_unit
from jlayer_py import load, others, save, shuffled


@dataclass
class Signal:
    val: Int8 = 0


@layer_unit
class Cell:
    eta: ClassVar[float] = 0.2
    prev: Int8 = 0
    x: float = layer_field(default=0.5)
    signal: Signal = layer_field()
    ix: tuple[int, ...] = layer_field(is_index=True)
    near: Links["Cell"] = layer_field()
    input: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="input")

    @layer_method
    def learn(self, target: LayerParam[float]) -> float:
        self.weight += self.eta * (target - self.x) * self.input
        self.weight[0] = self.input[-1] + self.near[0].x + self.ix[0]
        self.signal.val = sum(cell.prev for cell in self.near)
        self.x = np.tanh(self.weight @ self.input)
        return sum(w * s for w, s in zip(self.weight, self.input))

    @layer_method(compile=False)
    def forget(self) -> None:
        self.weight = [0.0] * len(self.input)


wrapped = Layer[Cell]([Cell(), Cell(x=1.0)])
layer = Layer[Cell]((3, 3))
layer.input.connect(layer.x, others)
layer.x = np.ones((3, 3))
errors: np.typing.NDArray[np.float64] = shuffled(layer, 0).learn(layer.x)
total: float = sum(cell.x for cell in layer)
save("net.npz", net=layer)
load("net.npz", net=layer)

# In strict mode an ignore that is not needed is an error, so each of these mistakes must be caught.
Cell(y=1)  # type: ignore[call-arg]
Cell().prev = 0.5  # type: ignore[assignment]
Cell().near[0].y  # type: ignore[attr-defined]
Cell().learn("a")  # type: ignore[arg-type]
"""


def test_a_users_file_in_the_dataclass_style_passes_mypy(tmp_path):
    (tmp_path / "net.py").write_text(USERS_FILE)
    options = ["--strict", "--follow-imports=silent", f"--cache-dir={tmp_path / 'cache'}"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, tmp_path / "net.py"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
