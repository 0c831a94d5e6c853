"""The Python that runs before each call: it fetches outside values and checks what the kernel assumes."""

from collections.abc import Callable
from typing import Any

MISS = object()
ABSENT = object()


def _names_in(line: str) -> tuple[str, ...]:
    return compile(
        line.removesuffix("return MISS") + "pass" * line.endswith("return MISS"), "", "exec"
    ).co_names


class Guards:
    """Grows that Python line by line, running each line on the values of the call being planned."""

    def __init__(self, roots: tuple[Any, ...]) -> None:
        self.parameters = [f"a{index}" for index in range(len(roots))]
        self.values: dict[str, Any] = dict(zip(self.parameters, roots))
        self.constants: dict[str, Any] = {"MISS": MISS, "ABSENT": ABSENT}
        self.lines: list[str] = []
        self.variables: dict[str, str] = {name: name for name in self.parameters}
        #: Expressions whose value never changes once the kernels are loaded.
        self.fixed: set[str] = set()
        #: The variables that hold an array made from a list.
        self.tables: set[str] = set()
        #: The variables of the random generators, which are locked while the call runs.
        self.generators: dict[str, None] = {}

    def constant(self, value: Any) -> str:
        """A name for an object. Users' text reaches the launcher only this way or through `repr`."""
        name = next(
            (name for name, known in self.constants.items() if known is value), f"k{len(self.constants)}"
        )
        self.constants[name] = value
        return name

    def value(self, expression: str) -> Any:
        return (
            self.values[expression]
            if expression in self.values
            else eval(expression, self.constants, self.values)
        )

    def fetch(self, expression: str) -> str:
        """A variable that holds the value of `expression`."""
        if expression not in self.variables and expression not in self.constants:
            name = f"v{len(self.values)}"
            self.values[name] = self.value(expression)
            self.variables[expression] = self.variables[name] = name
            self.lines.append(f"{name} = {expression}")
        return self.variables.get(expression, expression)

    def holds(self, condition: str) -> bool:
        """Whether `condition` is true now. The plan then serves only calls for which that is the same."""
        truth = bool(self.value(condition))
        line = f"if {'not ' * truth}({condition}): return MISS"
        if line not in self.lines:
            self.lines.append(line)
        return truth

    def same(self, expression: str) -> Any:
        """The value of `expression`, which the plan then requires to be this very object."""
        value = self.value(expression)
        if expression not in self.constants:
            self.holds(f"{expression} is {self.constant(value)}")
        return value

    def equal(self, expression: str) -> Any:
        """The value of `expression`, which the plan then requires to stay equal."""
        value = self.value(expression)
        self.holds(f"{expression} == {self.constant(value)}")
        return value

    def forget_tables(self) -> None:
        """Stop making arrays of lists. A call that appends to one would pay more each time, to no purpose."""
        dropped, lines = set(self.tables), []
        for line in self.lines:
            if not dropped.isdisjoint(_names_in(line)):
                dropped.add(line.partition(" = ")[0])
            else:
                lines.append(line)
        self.lines = lines

    def forget_call(self) -> None:
        """Let go of the planned call's values, so that a plan keeps no layer alive."""
        self.values.clear()

    def function(self, ending: list[str]) -> Callable[..., Any]:
        """The launcher: the guards, then `ending`, which must mind the flag `repeat`."""
        lines = [f"def launch({', '.join([*self.parameters, 'repeat=False'])}):", "    try:"]
        lines += [f"        {line}" for line in self.lines or ["pass"]]
        lines += ["    except (LookupError, AttributeError, ValueError):", "        return MISS"]
        namespace = {**self.constants, "__name__": __name__}
        exec("\n".join([*lines, *(f"    {line}" for line in ending)]), namespace)
        launch: Callable[..., Any] = namespace.pop("launch")
        return launch
