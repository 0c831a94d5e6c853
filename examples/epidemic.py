"""An epidemic spreads over a networkx graph of contacts."""

from enum import IntEnum

import networkx as nx
import numpy as np

from jlayer_py import Layer, Links, layer_field, layer_method, layer_unit, nodes, synchronous
from jlayer_py.plotting import pyplot, show


class Health(IntEnum):
    SUSCEPTIBLE = 0
    INFECTED = 1
    RECOVERED = 2


@layer_unit
class Person:
    health: Health = layer_field(default=Health.SUSCEPTIBLE)
    contacts: Links[Health] = layer_field()

    @layer_method
    def live_a_day(self, infection: float, recovery: float, rng: np.random.Generator) -> None:
        """Each infected contact is one chance of infection."""
        if self.health == Health.SUSCEPTIBLE:
            exposures = sum(contact == Health.INFECTED for contact in self.contacts)
            if rng.random() < 1 - (1 - infection) ** exposures:
                self.health = Health.INFECTED
        elif self.health == Health.INFECTED and rng.random() < recovery:
            self.health = Health.RECOVERED


class Epidemic:
    """One person for each node. `infection` and `recovery` are chances per day."""

    def __init__(self, graph, first_case, infection: float = 0.15, recovery: float = 0.1, rng=None) -> None:
        self.infection, self.recovery, self.rng = infection, recovery, np.random.default_rng(rng)
        self.people = Layer[Person](graph)
        self.people.contacts.connect(self.people.health, graph)
        self.people.health = {first_case: Health.INFECTED}

    def run(self, days: int = 365) -> np.ndarray:
        """Return everyone's health, a row for each day, until nobody is infected or `days` have passed."""
        history = [self.people.health.copy()]
        while len(history) <= days and Health.INFECTED in history[-1]:
            synchronous(self.people).live_a_day(self.infection, self.recovery, self.rng)
            history.append(self.people.health.copy())
        return np.array(history)


def main(people=200) -> None:
    graph = nx.connected_watts_strogatz_graph(people, 6, 0.05, seed=0)
    epidemic = Epidemic(graph, first_case=0, rng=0)
    history = epidemic.run()
    print(f"{np.count_nonzero(history[-1])} of {people} people fell ill in {len(history) - 1} days.")
    show(draw(graph, nodes(epidemic.people), history), "epidemic")


def draw(graph, nodelist, history):
    figure, (left, right) = pyplot().subplots(1, 2, figsize=(8.4, 3.4), layout="constrained")
    colors = np.array(["tab:blue", "tab:red", "tab:gray"])
    peak = (history == Health.INFECTED).sum(axis=1).argmax()
    places = nx.spring_layout(graph, seed=0)
    nx.draw(graph, places, left, nodelist=nodelist, node_color=colors[history[peak]], node_size=14, width=0.3)
    left.set_title(f"The peak, on day {peak}")
    for health in Health:
        right.plot((history == health).sum(axis=1), color=colors[health], label=health.name.lower())
    right.set(xlabel="day", ylabel="people")
    right.legend()
    return figure


if __name__ == "__main__":
    main()
