"""Drawing cases from the grammar with Hypothesis."""

import functools
import itertools
import random
import re

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tests.generated import sharing
from tests.generated.case import FIELDS, PARAMETERS, TYPES, Case, indented, words
from tests.generated.grammar import LEAVES, RULES

_CHOICE = re.compile(r"\{([^{}]*;[^{}]*)\}")
_HOLE = re.compile(r"\$(\w+)")
_NEW = re.compile(r"@([a-z]+)\d?")
_VECTORS = {"ivec", "fvec", "ilinks", "flinks"}
_MARKS = {"through", "looping", "raising", "counts", "self", "scripted", "calls"}
#: A case has a few of these groups, so that its statements meet on the same things.
_FEATURES = [
    *("c", "on ok", "mood Mood", "ix", "sig Signal", "rough", "rough", "n r", "p q", "LIMIT GAIN eta LEVELS"),
    *("table rows", "tally", "rng", "luck", "luck rough", "rough", "mix", "gauge charge nudge", "raising"),
    *("v ivec", "u fvec", "v ivec u fvec", "near ilinks", "near w ilinks", "wave flinks", "out inp ilinks"),
    *("near w ilinks wave g flinks", "peers", "peers through", "near wave ilinks flinks through"),
    "sig sigs Signal through",
]
_SHARING_FEATURES = [
    *(
        "M A",
        "M A",
        "M A part",
        "idx A",
        "mixed A",
        "arrays",
        "u",
        "u",
        "u s vector",
        "u s each",
        "sig Signal",
    ),
    *(
        "sig Signal lead",
        "column",
        "peers u",
        "peers u through",
        "wave g",
        "sigs sig Signal",
        "out inp",
        "image",
    ),
]
_OPTIONAL = {*" ".join(_FEATURES).split(), *FIELDS, *PARAMETERS, *_MARKS, "t", "z"}
_ALWAYS = {"self", "a", "b", "x", "y", "t", "z"}
_LINKS = {"near", "wave", "sigs", "peers", "out", "inp", "w", "g"}
_SHAPES = [
    (6,),
    (3, 4),
    (2, 3, 2),
    (37,),
    (1,),
    (300,),
    (17, 19),
    (9, 40),
    (1100,),
    (35, 33),
    (2, 1100),
    (6, 70),
]
_BOOLEANS = st.booleans()


@functools.cache
def _needs(template):
    holes = {hole.lower() for hole in _HOLE.findall(template)} & _VECTORS
    return (words(template) | holes | ({"Signal"} if "$signal" in template else set())) & _OPTIONAL


class _Writer:
    def __init__(self, draw, rules=RULES, leaves=LEAVES):
        self.rules, self.leaves = rules, leaves
        self.draw, self.numbers, self.returns = draw, itertools.count(), "return"

    def pick(self, options):
        # Hypothesis mixes the constants of loaded modules into integers, but never into booleans, so
        # a seed gives the same cases whatever else has been imported.
        options = list(options)
        while len(options) > 1:
            half = len(options) // 2
            options = options[half:] if self.draw(_BOOLEANS) else options[:half]
        return options[0]

    def fill(self, template, depth, has, scope=()):
        """Expand a template. `has` holds the optional names, and `scope` the (kind, name) of variables."""
        while choice := _CHOICE.search(template):
            options = choice[1].split(";")
            option = self.pick([option for option in options if _needs(option) <= has])
            template = template[: choice.start()] + option + template[choice.end() :]
        new = {match[0]: match[1] for match in _NEW.finditer(template)}
        names = {mark: f"{kind[0]}{next(self.numbers)}" for mark, kind in new.items()}
        inner = (*scope, *((new[mark], name) for mark, name in names.items()))
        template = re.sub(r" # \w+", "", _NEW.sub(lambda match: names[match[0]], template))

        def hole(match):
            text = self.rule(match[1].lower(), depth, has, inner if match[1][0].isupper() else scope)
            margin = re.match(" *", template[: match.start()].rpartition("\n")[2])[0]
            return text.replace("\n", "\n" + margin)

        return _HOLE.sub(hole, template)

    def rule(self, name, depth, has, scope):
        if name in ("block", "body"):
            has = has | {"looping"} if name == "body" else has
            count = self.pick([1, 1, 2])
            return "\n".join(self.rule("statement", depth - 1, has, scope) for _ in range(count))
        if name == "return":
            return self.fill(self.returns, 1, has, scope)
        variables = [variable for kind, variable in scope if kind == name]
        options = self.rules.get(name)
        if name in self.leaves:
            stop = depth <= 0 or options is None or (name != "statement" and self.pick([1, 0, 0, 0]))
            if (
                variables
                and (stop or name == "unit" or (self.rules is not RULES and self.pick([0, 1])))
                and self.pick([1, 1, 1, 0])
            ):
                return self.pick(variables[-3:])
            options, depth = (self.leaves[name], 0) if stop else (options, depth - (name != "statement"))
        if name == "store":
            depth = self.pick([1, 1, 2, 2, 3])
        options = [option for option in options if self.allows(option, has)]
        options += [option for option in options if _needs(_CHOICE.sub("", option)) - _ALWAYS] * 3
        return self.fill(self.pick(options), depth, has, scope)

    @staticmethod
    def allows(template, has):
        if "$unit" in template and "self" not in has:
            return False
        choices = (choice.split(";") for choice in _CHOICE.findall(template))
        open_choices = all(any(_needs(option) <= has for option in options) for options in choices)
        return open_choices and _needs(_CHOICE.sub("", template)) <= has

    def function(self, header, start, returns, has, scope=(), statements=1, depth=1):
        """A function whose locals are set by the lines `start`, and which ends with `returns`."""
        self.returns = returns
        lines = [self.fill(line, 0, has - {"t", "z", "ok"}, scope) for line in start]
        lines += [self.rule("statement", depth, has, scope) for _ in range(statements)]
        text = "\n".join([*lines, self.fill(returns, 2, has, scope)])
        return f"{header}\n{indented(text)}" if header else text

    def helpers(self, names, has):
        """The helpers of the class, and the functions outside it, that are among `names`."""
        has = has - {*PARAMETERS, "mix", "gauge", "charge", "nudge", "ok", "z", "t", "through"}
        # These may run on a linked unit, whose own links can be unconnected or in the past.
        own = has - _LINKS - {"ilinks", "flinks"}
        first, members, functions = (("int", "first"),), [], ""
        if "gauge" in names:
            members.append(self.function("def gauge(self, first):", [], "return $int", own, first, 0))
        if "charge" in names:
            members.append(self.function("@property\ndef charge(self):", [], "return $int", own, (), 0))
        if "nudge" in names:
            members.append(self.function("def nudge(self, first):", [], "return", has, first))
        if "mix" in names:
            free = has & {"LIMIT", "GAIN", "LEVELS", "raising"} | {"t", "z"}
            start, scope = ["t = first", "z = second"], (*first, ("float", "second"))
            functions = self.function("def mix(first, second):", start, "return $int", free, scope, 1, 2)
        return "\n\n".join(members), functions

    def layer(self, linked):
        """The shape and wiring, of a size that the two slow engines get through quickly."""
        relation = self.pick("others grid8 torus sparse band grid4 full ragged predicate wide same".split())
        if linked and self.pick([0, 0, 0, 0, 1]):
            relation = self.pick(["replicas", "replicated torus"])
            shape = self.pick([(5, 4), (30, 3), (3, 4, 20)][relation != "replicas" :])
            return {"shape": shape, "source": None, "relation": relation}
        shapes = _SHAPES[:5] if linked and relation in ("others", "full", "predicate") else _SHAPES
        shape = self.pick(shapes[:8] if linked and relation in ("band", "wide") else shapes)
        source = self.pick([None, None, shape]) if linked else None
        if linked and relation == "full" and self.pick([0, 1]):
            shape, source = self.pick([((3,), (1300,)), ((70,), (45,)), ((50,), None)])
        return {"shape": shape, "source": source, "relation": relation}


@st.composite
def cases(draw, features=None):
    """Any case or, given `features`, one that uses only those of the optional names."""
    writer = _Writer(draw)
    pick = writer.pick
    has = _ALWAYS | set(features or ())
    for _ in range(pick([1, 2, 3, 4, 5, 6]) if features is None else 0):
        has |= set(pick(_FEATURES).split())
    results = [result for result in RULES["result"] if writer.allows(result, has)]
    result = pick(["", pick(results)])
    start = ["t = $int", "z = $float", *["ok = $bool"] * ("ok" in has)]
    body = writer.function(
        "", start, f"return {result}".strip(), has, (), pick([1, 2, 3, 4]), pick([1, 2, 2, 3])
    )
    # Without this, most of what the locals went through would never be seen.
    rest, _, last = body.rpartition("\n")
    kept = [f"self.last_{name} = {name}" for name in "tz" if len(re.findall(rf"\b{name}\b.*= ", rest)) > 1]
    body = "\n".join([rest, *kept, last])
    helpers, functions = writer.helpers(words(body), has)
    script = ""
    if pick([0, 0, 0, 0, 0, 0, 0, 1]):
        script = writer.fill("t = 0\n$script\nreturn t", 1, has | ({"counts"} if result == "$int" else set()))
    names = Case(body, helpers, functions, script).names
    narrow = {
        "int": ["int", "Int8", "Int32", "int", "Int16", "UInt8"],
        "float": ["float", "float", "Float32"],
    }
    wanted = names | ({"val", "level"} if names & {"sig", "Signal"} else set())
    types = {name: pick(narrow[kind]) for name, kind in TYPES.items() if name in wanted}
    layer = writer.layer(bool(names & _LINKS))
    synchronous = "through" not in has and not names & {"out", "inp"}
    return Case(
        body,
        helpers,
        functions,
        script,
        types={name: kind for name, kind in types.items() if kind != TYPES[name]},
        size=pick([3, 2, 9, 40] if layer["shape"] in _SHAPES[:5] else [3, 2, 9]),
        selection=pick(["whole"] * 4 + ["slice", "backwards", "mask", "repeats", "black", "sparse", "inner"]),
        order=pick(["plain"] * 4 + ["shuffled"] + ["synchronous"] * 2 * synchronous),
        threads=pick([2, 1, 2, 8]),
        seed=pick(range(1024)),
        **layer,
    )


def sharing_cases(start):
    """Cases from the grammar of `sharing.py` without end, the same ones for the same `start`."""
    chance = random.Random(start)
    writer = _Writer(lambda _: chance.random() < 0.5, sharing.RULES, sharing.LEAVES)
    writer.pick = lambda options: chance.choice(list(options))
    for relation in itertools.cycle(["others", "torus", "sparse", "full", "grid4", "band", "ragged"]):
        has = _ALWAYS | {"rng", "Signal"} | set(" ".join(chance.sample(_SHARING_FEATURES, 3)).split())
        kind = chance.choice(["method", "method", "program", "program", "both"])
        body, script = "", ""
        if kind != "program":
            body = writer.function(
                "", ["z = $real"], chance.choice(sharing.RETURNS), has, (), chance.randint(1, 2), 2
            )
        else:
            body = writer.fill("$callee", 0, has)
        if kind != "method":
            outside = (
                has - {"self", "through"} - _LINKS
                | {"scripted"}
                | ({"calls"} if kind == "both" or chance.random() < 0.5 else set())
            )
            script = writer.function(
                "", ["z = $real"], "return z, $anything", outside, (), chance.randint(1, 2), 2
            )
            script = (
                script.replace("\nreturn z, ", "\nlayer.step()\nreturn z, ") if kind == "both" else script
            )
        linked = bool(Case(body, script=script).names & _LINKS)
        yield Case(
            body,
            script=script,
            shape=chance.choice(
                [(6,), (3, 4)] if not linked or relation in ("others", "full") else [(30,), (7, 9)]
            ),
            relation=relation,
            selection=chance.choice(["whole"] * 5 + ["slice", "mask", "repeats"]),
            order=chance.choice(["plain"] * 4 + ["shuffled", "synchronous"]),
            seed=chance.randrange(1024),
            shares=True,
        )


def stream(start, features=None):
    """Distinct cases without end, the same ones for the same `start`."""
    seen, batch = set(), []

    # In a longer run Hypothesis turns to small variations of earlier examples, and each costs a compilation.
    @settings(max_examples=9, database=None, deadline=None, derandomize=False, phases=[Phase.generate],
              suppress_health_check=list(HealthCheck))  # fmt: skip
    @given(cases(features))
    def collect(case):
        batch.append(case)

    for number in itertools.count():
        seed(f"{start}.{number}")(collect)()
        yield from (case for case in batch if case.text not in seen)
        seen.update(case.text for case in batch)
        batch.clear()
