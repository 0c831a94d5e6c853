"""Small systems with known solutions."""

import math

from jlayer_py import (
    Float32,
    Layer,
    Links,
    Vector,
    layer_field,
    layer_method,
    layer_program,
    layer_unit,
    others,
)


@layer_unit
class Cell:
    u: float = layer_field(default=1.0)
    p: float = layer_field()
    v: float = layer_field()
    narrow: Float32 = layer_field(default=1.0)
    on: bool = layer_field()
    count: int = layer_field()
    trio: Vector[float] = layer_field(size=3, default=1.0)
    near: Links[float] = layer_field()
    weight: Vector[float] = layer_field(per="near", default=1.0)

    @layer_method
    def du_dt(self, rate, power):
        return rate * self.u**power

    @layer_method
    def fire(self):
        self.v = math.tanh(5 * self.u)
        self.on = self.u > 0.5

    @layer_method
    def coupled(self, t):
        return -self.u + self.weight @ self.near + math.sin(t)

    @layer_method
    def fire_and_read(self):
        self.v = math.tanh(50 * self.u)
        return -self.u + sum(self.near)

    @layer_method
    def dweight_dt(self):
        return -2 * self.weight


def cells(shape=(2, 2), relation=others):
    layer = Layer[Cell](shape)
    layer.near.connect(layer.v, relation)
    return layer


def power_law(layer, rate=-1.0, power=1.0):
    """The program for du/dt = rate * u ** power, which keeps v current."""

    @layer_program
    def rates(t):
        layer.fire()
        return layer.du_dt(rate, power)

    return rates


ADAPTIVE = ["RK45", "RK23", "DOP853", "Radau", "BDF", "LSODA"]
FIXED = ["euler", "rk2", "rk4"]


def options(method, step=0.01):
    return {"method": method, "step": step} if method in FIXED else {"method": method}
