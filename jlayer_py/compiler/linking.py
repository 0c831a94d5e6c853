"""Finishing procedures: the passes, the calls from one kernel to another, and the frame of inputs."""

from dataclasses import dataclass

from jlayer_py.compiler import ir, passes
from jlayer_py.compiler.procedure import Input, Procedure, Sweep
from jlayer_py.compiler.runtime.kernel import Kernel


@dataclass(frozen=True)
class Linked:
    """A kernel that is ready to load, with the source of each input and what `explain` reports."""

    kernel: Kernel
    inputs: list[Input]
    sweep: Sweep | None
    layouts: list[str]
    along: bool


def linked(procedure: Procedure) -> list[Linked]:
    """The procedure's kernel, followed by those that it calls."""
    callees = [(linked(callee)[0], passed) for callee, passed in procedure.callees]

    def with_frame(node: ir.Statement) -> ir.Statement:
        match node:
            case ir.Assign(value=ir.Op("call_layer", (ir.Literal(number), fuel, *operands))):
                callee, passed = callees[int(number)]
                given = dict(zip(passed, operands))
                words = [
                    given[spec] if spec.passed else procedure.read_input("input", spec.as_word())
                    for spec in callee.inputs
                ]
                entry = procedure.fixed_input(callee.kernel, "entry")
                return node.but(value=ir.op("call_kernel", entry, fuel, *words))
        return node

    body, kernel, sweep = passes.run_all(procedure), procedure.kernel, procedure.sweep
    body = ir.rewritten(body, with_frame) if callees else body
    first = [procedure.fixed_input(kernel, "itself")]
    first += [procedure.read_input("store", Input(sweep.store, is_object=True))] if sweep else []
    read, specs = ir.variables_read(ir.walk(body)), {name: spec for spec, name in procedure.inputs.items()}
    names = list(dict.fromkeys([*first, *(name for name in specs if name in read)]))
    unpacking = (
        ir.Assign(name, specs[name].unpacked(ir.load(ir.FRAME, slot, ir.READ_ONLY)))
        for slot, name in enumerate(names)
    )
    kernel.body = (*unpacking, *body)
    layouts = list(dict.fromkeys(wiring.description for wiring in procedure.wirings))
    own = Linked(kernel, [specs[name] for name in names], sweep, layouts, procedure.along)
    return [own, *(callee for callee, _ in callees)]
