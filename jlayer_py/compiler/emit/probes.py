"""The Python that runs before each call: it fetches outside values and checks what the kernel assumes."""

from typing import Any

from jlayer_py.compiler.emit.code import names_in

MISS = object()
ABSENT = object()


class Probes:
    """Grows that Python line by line, running each line on the values of the call being planned."""

    def __init__(self, roots: tuple[Any, ...], mixed_lists: dict[Any, type], pins_flags: bool) -> None:
        self.parameters = [f"a{index}" for index in range(len(roots))]
        self.values: dict[str, Any] = dict(zip(self.parameters, roots))
        self.constants: dict[str, Any] = {"MISS": MISS, "ABSENT": ABSENT}
        self.lines: list[str] = []
        self.variables: dict[str, str] = {name: name for name in self.parameters}
        #: Facts that all the kernels of a plan share, such as the stores found so far.
        self.shared: dict[Any, Any] = {}
        #: Expressions whose value never changes once the kernels are loaded.
        self.fixed: set[str] = set()
        #: The variables that hold an array made from a list.
        self.tables: set[str] = set()
        #: The AST nodes of lists that turned out to hold several types of number, with the widest kind.
        self.mixed_lists = mixed_lists
        #: Whether bools from outside count as constants, and whether there are any.
        self.pins_flags, self.has_flags = pins_flags, False
        self.of_program = False
        #: Whether any array or number from outside is unsigned.
        self.has_unsigned = False
        #: The variables of the outside arrays that the launcher copies, and of those that a kernel writes.
        self.copied: dict[str, None] = {}
        self.written: dict[str, None] = {}
        #: The variables of numbers that stand for arrays without axes.
        self.without_axes: set[str] = set()
        #: Whether the code has made an array without axes, which is held as a number too.
        self.has_boxed = False
        #: Whether it has met an array that is not in C order. What NumPy computes from one is not either.
        self.has_transposed = False
        #: Whether it has called `np.where` on numbers, which gives such an array too.
        self.has_chosen = False
        #: Whether any number from outside is of an `IntFlag`, whose `~` keeps to its members.
        self.has_bit_sets = False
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
            if names_in(line) & dropped:
                dropped.add(line.partition(" = ")[0])
            else:
                lines.append(line)
        self.lines = lines

    def forget_call(self) -> None:
        """Let go of the planned call's values, so that a plan keeps no layer alive."""
        self.values.clear()
        self.shared.clear()

    def function(self, ending: list[str]) -> Any:
        """The launcher: the probes, then `ending`, which must mind the flag `repeat`."""
        lines = [f"def launch({', '.join([*self.parameters, 'repeat=False'])}):", "    try:"]
        lines += [f"        {line}" for line in self.lines or ["pass"]]
        lines += ["    except (LookupError, AttributeError, ValueError):", "        return MISS"]
        namespace = {**self.constants, "__name__": __name__}
        exec("\n".join([*lines, *(f"    {line}" for line in ending)]), namespace)
        return namespace.pop("launch")
