import contextlib
import io
import linecache
import re
import sys
import types
from pathlib import Path

import pytest

import jlayer_py

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```python\n(?P<code>.*?)^```\n(?:\s*^```text\n(?P<shown>.*?)^```$)?", re.M | re.S)

#: What is too long for the interpreted engine, and what stands in for it.
SMALLER = {
    "hopfield.md": {
        "capacity((10, 10), rng=0)": "capacity((4, 4), trials=3, rng=0)",
        "(500, [25, 50, 75, 100], trials=3": "(20, [1, 4], trials=2",
    },
    "optimisation.md": {"(500, 2000, seed=0)": "(12, 30, seed=0)", "rng=1": "rng=1, restarts=2"},
}


def run_page(page, monkeypatch, smaller=None):
    """Run the Python blocks of a page in order, as one module, and compare what the unchanged ones print."""
    text = original = page.read_text(encoding="utf-8")
    for large, small in (smaller or {}).items():
        assert large in text
        text = text.replace(large, small)
    # The module is registered for pickle and dataclasses, and has the page's name and line numbers.
    module = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    blocks = [(text.count("\n", 0, block.start("code")), block) for block in BLOCK.finditer(text)]
    assert len(blocks) == text.count("```python"), "a Python block is indented or not closed"
    source = ""
    for line, block in blocks:
        source += "\n" * (line - source.count("\n")) + block["code"]
    name = str(Path.cwd() / f"{page.stem}.py")
    monkeypatch.setitem(linecache.cache, name, (len(source), None, source.splitlines(keepends=True), name))
    for line, block in blocks:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile("\n" * line + block["code"], name, "exec"), vars(module))
        if block["shown"] is not None and block["code"] in original:
            assert lines(printed.getvalue()) == lines(block["shown"]), (
                f"{page.name}:{line + 1} prints other text"
            )


def lines(text):
    return [line.rstrip() for line in text.rstrip().splitlines()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_of_a_page_runs_and_prints_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_engines_agree_on_the_code_of_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with jlayer_py.verified():
        run_page(page, monkeypatch, SMALLER.get(page.name))


def test_a_page_that_shows_the_wrong_output_fails(tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 1\n```\nThen:\n```python\nprint(x)\n```\n\n```text\n2\n```\n")
    with pytest.raises(AssertionError, match="page.md:6 prints other text"):
        run_page(page, monkeypatch)
