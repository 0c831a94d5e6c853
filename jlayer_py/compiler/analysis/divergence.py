"""If several iterations of a loop run side by side, which variables and branches differ among them?

A variable is varying if its value can differ from lane to lane. A branch, loop or block is divergent if some
lanes can be inside it while others wait at its end.
"""

from jlayer_py.compiler import ir

#: The statements that enclose a place, each with the name of its body that does.
_Path = tuple[tuple[ir.Statement, str], ...]
_ACROSS = ("greatest_lane", "least_lane")
#: A block whose label starts so holds a loop that each lane runs by itself.
ALONE = "alone."


def runs_alone(node: ir.Statement) -> bool:
    return isinstance(node, ir.Block) and node.label.startswith(ALONE)


class Divergence:
    def __init__(self, body: ir.Body, index: ir.Var) -> None:
        self.varying = {index}
        self.divergent: set[ir.Statement] = set()
        #: The variables whose assignments must spare the lanes that wait, which may yet read them.
        self.masked: set[ir.Var] = set()
        #: The pointers to temporary arrays, of which each lane has its own.
        self.private: set[ir.Var] = set()
        self._places: list[tuple[ir.Statement, _Path]] = []
        #: For each variable, the innermost place that holds every mention of it.
        self._homes: dict[ir.Var, _Path] = {}
        self._survey(body, ())
        #: A segment ends at one place for all lanes.
        self.ends = {node.end for node, _ in self._places if isinstance(node, ir.Loop)}
        found = -1
        while found != (found := len([*self.varying, *self.divergent, *self.masked, *self.private])):
            for node, path in self._places:
                self._follow(node, path)

    def varies(self, code: ir.Expr) -> bool:
        if isinstance(code, ir.Op) and code.name in _ACROSS:
            return False
        if isinstance(code, ir.Load) and self.is_private(code.pointer):
            return True
        return code in self.varying if isinstance(code, ir.Var) else any(map(self.varies, code.operands))

    def is_private(self, pointer: ir.Expr) -> bool:
        if isinstance(pointer, ir.Op) and isinstance(pointer.type, ir.Pointer):
            return pointer.name == "stack" or any(map(self.is_private, pointer.args))
        return isinstance(pointer, ir.Var) and pointer in self.private

    def outlives(self, loop: ir.For) -> bool:
        """Whether the index is read after a jump out of its loop."""
        return loop.index in self._homes and all(node is not loop for node, _ in self._homes[loop.index])

    def _survey(self, body: ir.Body, path: _Path) -> None:
        for node in ir.flatten(body):
            self._places.append((node, path))
            mentioned = ir.variables_read([node]) | ({node.target} if isinstance(node, ir.Assign) else set())
            for variable in mentioned:
                home = self._homes.setdefault(variable, path)
                while home != path[: len(home)]:
                    home = self._homes[variable] = home[:-1]
            for name, inner in node.bodies.items():
                self._survey(inner, (*path, (node, name)))

    def _diverges(self, path: _Path) -> bool:
        return any(node in self.divergent for node, _ in path)

    def _follow(self, node: ir.Statement, path: _Path) -> None:
        match node:
            case ir.Assign(target, value) if target not in self.ends:
                if self._diverges(path[len(self._homes[target]) :]):
                    self.masked.add(target)
                if target in self.masked or self.varies(value):
                    self.varying.add(target)
                if self.is_private(value):
                    self.private.add(target)
            case ir.If(rarely=False) | ir.While() | ir.For() if any(map(self.varies, node.reads)):
                self.divergent.add(node)
                if isinstance(node, ir.For) and self.varies(node.start):
                    self.varying.add(node.index)
            case ir.Block() if runs_alone(node):
                self.divergent.add(node)
            case ir.Leave(label):
                for depth, (block, _) in enumerate(path):
                    if isinstance(block, ir.Block) and block.label == label and self._diverges(path[depth:]):
                        self.divergent.add(block)
