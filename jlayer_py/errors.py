"""The library's exceptions, and the one place that attaches a unit and a line to an error."""

import os
from typing import NamedTuple


class CompileError(Exception):
    """A method or program cannot be compiled, or run on threads, as its decorator demands."""


class InterpretedWarning(UserWarning):
    """A method, program or predicate runs in plain Python because it cannot be compiled."""


class NotConnectedError(RuntimeError):
    """Links, or a vector sized by them, were used before `connect` or `associate`."""


class VerificationError(Exception):
    """Under `verified()`, the two engines gave different answers."""


class Line(NamedTuple):
    """A line of the user's source."""

    file: str
    number: int
    text: str = ""

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.number}"


def not_connected(owner: str, links: str) -> NotConnectedError:
    return NotConnectedError(
        f"{owner}.{links} was never connected. Call layer.{links}.connect(source, relation) first."
    )


def writes_through_links(label: str) -> ValueError:
    error = ValueError(
        f"a synchronous call cannot write through links, but this method writes {label}. "
        "Call it on the layer itself."
    )
    vars(error)["_jl_refusal"] = True
    return error


def no_partners(label: str) -> TypeError:
    return TypeError(f"{label}: a stencil can repeat a pair, so it has no partners. Use neighbors() instead.")


def writes_through_constant(label: str) -> ValueError:
    return ValueError(
        f'{label} is a stencil with mode "constant", whose links are read-only, as some lead off the grid. '
        "Write to the source field itself, or choose another mode."
    )


def swapped_field_layer(label: str) -> ValueError:
    return ValueError(
        f"{label} has been assigned from another field since it was fetched, and a field layer is live, so "
        "its earlier values are gone. To swap fields, copy them first: "
        "layer.a, layer.b = layer.b.copy(), layer.a.copy()."
    )


def locate(error: BaseException, subject: str, line: Line | None) -> BaseException:
    """Add `subject` (such as "unit (0, 3)") and the line to the message of `error`."""
    place = ", ".join(str(part) for part in (subject, line) if part)
    if not place or hasattr(error, "_jl_place"):
        return error
    vars(error)["_jl_place"] = place
    if type(error).__str__ is BaseException.__str__ and [type(a) for a in error.args] in ([], [str]):
        error.args = (f"{error} ({place})".lstrip(),)
    else:
        error.add_note(f"({place})")
    if line and line.text:
        error.add_note(f"    {line.text}")
    return error
