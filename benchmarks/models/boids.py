"""Reynolds's boids. Each looks at all the others, and follows those that are near."""

import math

import numpy as np

from benchmarks.harness import Case, agree
from jlayer_py import Layer, Links, layer_field, layer_method, layer_program, layer_unit, others

SMALL, LARGE = 100, 3163
SIGHT, ROOM, TOP_SPEED = 10.0, 2.0, 1.0
COHESION, ALIGNMENT, SEPARATION = 0.005, 0.05, 0.05


@layer_unit
class Boid:
    x: float = layer_field(default=0.0)
    y: float = layer_field(default=0.0)
    vx: float = layer_field(default=0.0)
    vy: float = layer_field(default=0.0)
    ax: float = 0.0
    ay: float = 0.0
    flock: Links["Boid"] = layer_field()

    @layer_method
    def steer(self):
        seen = 0
        centre_x = centre_y = heading_x = heading_y = away_x = away_y = 0.0
        for other in self.flock:
            dx, dy = other.x - self.x, other.y - self.y
            squared = dx * dx + dy * dy
            if squared < SIGHT**2:
                seen += 1
                centre_x += dx
                centre_y += dy
                heading_x += other.vx - self.vx
                heading_y += other.vy - self.vy
                if squared < ROOM**2:
                    away_x -= dx
                    away_y -= dy
        seen = max(seen, 1)
        self.ax = (COHESION * centre_x + ALIGNMENT * heading_x) / seen + SEPARATION * away_x
        self.ay = (COHESION * centre_y + ALIGNMENT * heading_y) / seen + SEPARATION * away_y

    @layer_method
    def move(self, world):
        self.vx += self.ax
        self.vy += self.ay
        speed = math.hypot(self.vx, self.vy)
        if speed > TOP_SPEED:
            self.vx *= TOP_SPEED / speed
            self.vy *= TOP_SPEED / speed
        self.x = (self.x + self.vx) % world
        self.y = (self.y + self.vy) % world


@layer_program
def fly(boids, world, steps):
    for _ in range(steps):
        boids.steer()
        boids.move(world)


def with_numpy(state, world, steps, block=128):
    """The rows of `state` are x, y, vx, vy and ones. Distances and sums are BLAS products, in blocks.

    Each boid counts as near itself, which adds nothing to a sum of differences.
    """
    n, position, velocity = state.shape[1], state[:2], state[2:4]
    left, right, near, close = np.ones((4, n)), np.ones((4, n)), np.empty((n, 5)), np.empty((n, 5))
    squares, masks = np.empty((2, min(block, n), n))
    for _ in range(steps):
        left[:2], right[:2] = position, -2 * position
        left[2] = right[3] = np.einsum("ij,ij->j", position, position)
        for start in range(0, n, block):
            part, count = slice(start, start + block), min(block, n - start)
            squared = np.matmul(left.T[part], right, out=squares[:count])
            np.matmul(np.less(squared, SIGHT**2, out=masks[:count]), state.T, out=near[part])
            np.matmul(np.less(squared, ROOM**2, out=masks[:count]), state.T, out=close[part])
        offsets = (near.T[:4] - near.T[4] * state[:4]) / np.maximum(near.T[4] - 1, 1)
        velocity += COHESION * offsets[:2] + ALIGNMENT * offsets[2:]
        velocity -= SEPARATION * (close.T[:2] - close.T[4] * position)
        velocity *= TOP_SPEED / np.maximum(np.hypot(*velocity), TOP_SPEED)
        position += velocity
        position %= world


def case(n, steps):
    # A flock is chaotic: over more steps, differences in rounding would grow until the check failed.
    steps = min(steps, 25)
    rng, world = np.random.default_rng(0), 5 * math.sqrt(n)
    state = np.vstack([rng.uniform(0, world, (2, n)), rng.uniform(-1, 1, (2, n)), np.ones(n)])

    layer = Layer[Boid](n)
    layer.flock.connect(layer, others)
    layer.x, layer.y, layer.vx, layer.vy = state[:4]

    return Case(
        lambda: fly(layer, world, steps),
        lambda: with_numpy(state, world, steps),
        check=lambda: agree([layer.x, layer.y, layer.vx, layer.vy], state[:4]),
        per=steps,
    )
