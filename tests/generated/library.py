"""Running a case with the library."""

import contextlib
import copy
import functools
import itertools
import math
import re
import warnings

import numpy as np
import scipy.sparse

import jlayer_py
from tests.compiler.support import defined
from tests.generated import inputs
from tests.generated.case import SOURCES
from tests.generated.plain import Outcome

_IMPORTS = """import math; import numpy as np; from dataclasses import dataclass; from enum import IntEnum
from typing import ClassVar; from jlayer_py import *
"""


class Fault(AssertionError):
    """An engine broke a promise. `kind` stays the same while the case is made smaller."""

    def __init__(self, kind, detail=""):
        super().__init__(f"{kind}: {detail}")
        self.kind, self.detail = kind, detail


def _relation(name, shape, source):
    if name in inputs.REPLICATED:
        return jlayer_py.replicated(_relation(inputs.REPLICATED[name], shape[1:], source[1:]))
    if name in inputs.GRIDS:
        diagonal, radius, wrap = inputs.GRIDS[name]
        return jlayer_py.neighbors(diagonal=diagonal, radius=radius, wrap=wrap)
    if name in ("others", "full", "same", "predicate"):
        return inputs.predicate if name == "predicate" else getattr(jlayer_py, name)
    rows = inputs.related(name, shape, source)
    columns, starts = list(itertools.chain(*rows)), np.cumsum([0, *map(len, rows)])
    return scipy.sparse.csr_array((np.ones(len(columns)), columns, starts), (len(rows), math.prod(source)))


class Network:
    """The layers of one case."""

    def __init__(self, case):
        self.case, self.fallback, names = case, None, {}
        exec(_IMPORTS, names)
        self.module = defined(case.text, **names)
        make, fields = jlayer_py.Layer[self.module["Unit"]], case.fields
        layer = make(case.shape)
        source = make(case.source) if case.source else layer
        self.layers = {"layer": layer, "source": source}
        self.links = [name for name in (*SOURCES, "out") if name in fields]
        for name in self.links:
            relation = _relation(case.relation, layer.shape, source.shape)
            if name != "out":
                getattr(layer, name).connect(
                    getattr(source, SOURCES[name]) if SOURCES[name] else source, relation
                )
                continue
            layer.out.associate(source.inp, relation)
            if case.source:
                source.out.associate(layer.inp, _relation(case.relation, source.shape, layer.shape))
        key = inputs.selection_key(case)
        self.selection = layer if key is None else layer[key]

    def field(self, key):
        return functools.reduce(getattr, key[1].split("."), self.layers[key[0]])

    def run(self, state, outside, interpreted):
        """Make the case's call on these values, and return its outcome."""
        case, outside = self.case, copy.deepcopy(outside)
        for key, values in state.items():
            field = self.field(key)
            field[...] = np.reshape(values, field.shape)
        self.module.update({name: outside[name] for name in ("LIMIT", "GAIN", "LEVELS")})
        if "eta" in case.fields:
            self.module["Unit"].eta = outside["eta"]
        outcome = self.call_with(outside, interpreted)
        outcome.state = {key: np.ravel(self.field(key)).tolist() for key in state}
        outcome.state["argument", "tally"] = outside["tally"].tolist()
        return outcome

    def call_with(self, outside, interpreted):
        """Make the call with these arguments, and return its result or error."""
        case, outcome, target = self.case, Outcome(), self.selection
        if case.order == "shuffled":
            target = jlayer_py.shuffled(target, np.random.default_rng(1))
        elif case.order == "synchronous":
            target = jlayer_py.synchronous(target)
        args = [outside[name] for name in case.parameters]
        self.call = (self.module["run"], target, *args) if case.script else (target.step, *args)
        engine = jlayer_py.interpreted() if interpreted else contextlib.nullcontext()
        jlayer_py.set_num_threads(case.threads)
        with engine, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                outcome.result = self.call[0](*self.call[1:])
                outcome.draw = outside["rng"].random()
            except Exception as error:
                outcome.error = error
                message = " ".join([str(error), *getattr(error, "__notes__", [])])
                if place := re.search(r"\(unit \(([\d, ]+)\)", message):
                    outcome.unit = tuple(map(int, re.findall(r"\d+", place[1])))
            finally:
                jlayer_py.set_num_threads(None)
        for warning in caught:
            if warning.category is jlayer_py.InterpretedWarning:
                self.fallback = str(warning.message).partition("interpreted: ")[2].partition(" (<")[0]
        outcome.warned = any(warning.category is RuntimeWarning for warning in caught)
        return outcome

    def layout(self):
        """How the links are stored. Associated cells are looked at from the end that did not make them."""
        if self.links:
            links = getattr(self.layers["layer"], self.links[0].replace("out", "inp"))
            return re.search(r"stored as (\w+)", repr(links))[1]
        return "none"

    def verdicts(self):
        """What the library says of threads and lanes for the latest call."""
        return " ".join(re.findall(r"(?m)^(?:threads|lanes): .*", jlayer_py.explain(*self.call)))
