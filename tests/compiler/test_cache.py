"""The disk cache saves compilations and never changes a result."""

import os
import pathlib

import llvmlite
import pytest

from jlayer_py.compiler.llvm import codegen
from jlayer_py.compiler.runtime import cache
from tests.compiler.support import as_method, finish, python, script, start

PROGRAM = """
    import sys
    from helper import gain
    from jlayer_py import Layer, layer_field, layer_method, layer_unit

    @layer_unit
    class Unit:
        x: float = layer_field()

        @layer_method
        def step(self, value):
            self.x += value * gain()

    layer = Layer[Unit](1)
    for value in eval(sys.argv[1]):
        layer.step(value)
    print(layer.x[0], "jlayer_py.compiler.llvm.codegen" in sys.modules)
"""


@pytest.fixture
def fresh_start(tmp_path, monkeypatch):
    """A function that runs a method as a new process would, and says whether it had to compile it."""
    monkeypatch.setenv("JLAYER_CACHE_DIR", str(tmp_path / "cache"))
    compiled, original = [], codegen.object_file
    monkeypatch.setattr(codegen, "object_file", lambda *args: compiled.append(args) or original(*args))

    def run():
        compiled.clear()
        monkeypatch.setattr(cache, "_loaded", {})
        cache._toolchain.cache_clear()
        assert as_method(lambda x: 3 * x + 1)(4) == 13
        return bool(compiled)

    yield run
    cache._toolchain.cache_clear()


def test_a_warm_cache_is_used(fresh_start):
    assert [fresh_start(), fresh_start()] == [True, False]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:300] + bytes([data[300] ^ 1]) + data[301:]],
)
def test_a_damaged_entry_is_compiled_again_and_repaired(fresh_start, tmp_path, damage):
    fresh_start()
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [fresh_start(), fresh_start()] == [True, False]


def test_an_entry_under_another_kernels_name_is_not_used(fresh_start, tmp_path):
    fresh_start()
    (entry,) = (tmp_path / "cache").iterdir()
    as_method(lambda x: x - 12345)(4)
    (other,) = set((tmp_path / "cache").iterdir()) - {entry}
    other.replace(entry)
    assert fresh_start()


def test_a_cache_that_cannot_be_written_only_costs_a_compilation(fresh_start, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert [fresh_start(), fresh_start()] == [True, True]


def test_a_warm_cache_that_cannot_be_written_is_still_used(fresh_start, tmp_path):
    fresh_start()
    (tmp_path / "cache").chmod(0o500)
    assert not fresh_start()


def test_another_version_of_llvm_compiles_afresh(fresh_start, monkeypatch):
    fresh_start()
    monkeypatch.setattr(llvmlite, "__version__", "99.0")
    assert fresh_start()


def test_a_change_to_the_compiler_compiles_afresh(fresh_start, monkeypatch, tmp_path):
    (back_end := tmp_path / "llvm").mkdir()
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "runtime" / "cache.py"))
    script(back_end, "one")
    fresh_start()
    script(back_end, "two")
    assert fresh_start()


def test_eight_processes_share_a_cold_cache_and_then_see_an_edited_helper(tmp_path):
    program, folder = script(tmp_path, PROGRAM), tmp_path / "cache"
    script(tmp_path, "def gain():\n    return 2\n", "helper.py")
    orders = ["[1, 0.25]", "[0.25, 1]"] * 4
    racing = [start(program, order, JLAYER_CACHE_DIR=folder) for order in orders]
    assert [finish(process).split()[0] for process in racing] == ["2.5"] * 8
    assert python(program, orders[0], JLAYER_CACHE_DIR=folder) == "2.5 False"
    script(tmp_path, "def gain():\n    return 5\n", "helper.py")
    assert python(program, "[1]", JLAYER_CACHE_DIR=folder) == "5.0 True"


def test_a_kill_during_a_cache_write_leaves_no_entry(tmp_path):
    program, folder = script(tmp_path, PROGRAM), tmp_path / "cache"
    killer = """
        import os, pathlib

        def write_half(path, data):
            with open(path, "wb") as file:
                file.write(data[: len(data) // 2])
            os._exit(9)

        if "KILL" in os.environ:
            pathlib.Path.write_bytes = write_half

        def gain():
            return 2
    """
    script(tmp_path, killer, "helper.py")
    killed = start(program, "[1]", JLAYER_CACHE_DIR=folder, KILL=1)
    killed.communicate()
    assert killed.returncode == 9 and not list(folder.glob("*.bin"))
    assert python(program, "[1]", JLAYER_CACHE_DIR=folder) == "2.0 True"


def test_a_full_cache_loses_the_entries_unused_for_longest(fresh_start, tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    folder.mkdir()
    for age, name in enumerate(["kernel_recent.bin", "kernel_old.bin", "kernel_old.1.tmp", "notes.txt"], 1):
        (folder / name).write_bytes(bytes(600_000))
        os.utime(folder / name, (0, 10**6 - age))
    monkeypatch.setattr(cache, "MOST_BYTES", 1_000_000)
    monkeypatch.setattr(cache, "_TRIM_EVERY", 1)
    assert fresh_start() and not fresh_start()
    assert {path.name for path in folder.iterdir() if len(path.name) < 30} == {
        "kernel_recent.bin",
        "notes.txt",
    }


def test_a_folder_that_refuses_files_is_tried_once(fresh_start, monkeypatch):
    tried = []

    def refuse(path, data):
        tried.append(path)
        raise PermissionError

    monkeypatch.setattr(pathlib.Path, "write_bytes", refuse)
    assert fresh_start() and len(tried) == 1
