"""The generator behind `RandomStream`, in operations that vectorise."""

from jlayer_py.compiler.ir import Expr, op
from jlayer_py.unit.philox import KEY, LOW, MULTIPLIERS, round_keys


def words(low: Expr, high: Expr) -> tuple[Expr, Expr]:
    """What `unit.philox.words` gives. The upper half of each value is ignored until the end."""
    a, b, c, d = low, low >> 32, high, high >> 32
    for first, second in round_keys(KEY):
        left, right = (op("mul_wrapping", word & LOW, factor) for word, factor in zip((a, c), MULTIPLIERS))
        a, b, c, d = _xor(right >> 32 & LOW, b, first), right, _xor(left >> 32 & LOW, d, second), left
    return a & LOW | b << 32, c & LOW | d << 32


def _xor(a: Expr, b: Expr, key: int) -> Expr:
    return op("^", op("^", a, b), key)
