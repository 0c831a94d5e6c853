"""The smallest case of each fault that generated methods have found."""

import pytest

from tests.generated.case import Case
from tests.generated.check import check

CASES = {
    "the quotient of large integers is rounded once": Case(
        "return (self.a / (self.b or 3), (self.a | 9007199254740993) / (self.c or -7))", shape=(1100,)
    ),
    "an infinite constant does not convert to an integer": Case(
        "if self.a == 3:\n    return int(math.inf)\nif self.a < -7:\n    return round(-math.inf)\nreturn 0"
    ),
    "the integer functions of math compile": Case(
        "n, k = self.a % 66, self.b % 40\n"
        "return math.comb(n, k), math.perm(n, k % 10), math.factorial(n % 21), math.lcm(n - 9, k - 9)",
        shape=(1100,),
    ),
    "an integer square root is exact beside a large square": Case(
        "root = 3037000499 - self.a % 999\n"
        "return math.isqrt(root * root - 1), math.isqrt(root * root), math.isqrt(self.b % 2**62)",
        shape=(300,),
    ),
    "gamma and modf compile": Case(
        "self.last_z = math.modf(self.y)[self.a % 2]\nself.rough = math.gamma(self.x)", shape=(37,)
    ),
    "a field that a while loop writes is read again beside a stencil": Case(
        "n = 0\nwhile n < 3:\n    n += 1\n    self.a, self.b = self.b, len(self.peers)", relation="torus"
    ),
    "fmod passes NaN on": Case(
        "return 0.0 if math.isinf(self.y) else float(np.minimum(1, math.fmod(self.y, 1.0)))", shape=(300,)
    ),
    "fmod of any two numbers": Case("return float(np.fmod(self.x, self.y))", shape=(1100,)),
    "a loop over a vector may start before a later element overflows": Case(
        "for square in np.square(self.v):\n    self.x += 1", shape=(37,)
    ),
    "a sparse link is read inside a while loop": Case(
        "while self.b % 3:\n    self.b = int(np.max(self.near)) % 5 * 3", relation="sparse", shape=(37,)
    ),
    "a generator finds a variable of its function unbound": Case(
        "if self.a % 2:\n    late = 1\nreturn any(late < item for item in range(3))"
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_both_engines_agree_with_the_plain_loop(name):
    totals = check(CASES[name])
    assert not totals["fallbacks"], totals
    assert totals["calls that ran to the end"] + totals["calls that raised"] >= 3
