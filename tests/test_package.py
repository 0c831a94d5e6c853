"""The package as users get it: from a wheel or a git URL, in Jupyter, and on a cluster."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

from docs.build_reference import FUNCTIONS_PAGE, PAGE, functions, reference
from tests.compiler.support import python, script

ROOT = Path(__file__).parent.parent

COUNTER = """
from jlayer_py import Layer, explain, layer_field, layer_method, layer_unit

def amount():
    return {}

@layer_unit
class Counter:
    x: int = layer_field()

    @layer_method(compile=True)
    def step(self):
        self.x += amount()
"""


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_wheel_built_from_a_git_url_runs_the_example_outside_the_checkout(tmp_path):
    clone, pip = tmp_path / "clone", [sys.executable, "-m", "pip", "--quiet"]
    shutil.copytree(ROOT / "jlayer_py", clone / "jlayer_py", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, clone)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        run("git", *command, folder=clone)
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", f"git+{clone.as_uri()}", folder=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    run(*pip, "install", "--no-deps", "--no-compile", "--target", "site", wheel, folder=tmp_path)
    assert (tmp_path / "site" / "jlayer_py" / "py.typed").exists()

    example = (
        ROOT / "examples" / "hopfield_net.py"
    ).read_text() + "import jlayer_py; print(jlayer_py.__file__)"
    output = python(script(tmp_path, example), PYTHONPATH=tmp_path / "site")
    assert output.count("0 of 20 flipped pixels left") == 2
    assert output.endswith(os.path.join("site", "jlayer_py", "__init__.py"))


def test_importing_the_package_imports_no_heavy_dependency():
    heavy = "{'llvmlite', 'scipy', 'networkx', 'matplotlib', 'tqdm', 'pandas', 'joblib', 'psutil'}"
    imports = "import sys, jlayer_py, jlayer_py.hopfield, jlayer_py.optimize"
    assert python("-c", f"{imports}; print({heavy} & set(sys.modules))") == "set()"


def test_a_class_redefined_in_a_jupyter_cell_runs_its_new_body_compiled(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    manager, client = start_new_kernel(cwd=str(tmp_path))
    shown = []

    def collect(message):
        if message["msg_type"] in ("execute_result", "error"):
            shown.append(message["content"].get("data", {}).get("text/plain") or message["content"]["evalue"])

    try:
        for cell in (
            COUNTER.format(1) + "old = Layer[Counter](2)",
            COUNTER.format(1).replace("+= amount()", "-= 5 * amount()") + "new = Layer[Counter](2)",
            "old.step(); new.step(); old",
            "old.x",
            "new.x",
        ):
            client.execute_interactive(cell, output_hook=collect, timeout=120)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert shown == [
        "<Layer[Counter] shape (2,); fields: x; methods: step>",
        "<Counter.x: int, shape (2,)>\n[1 1]",
        "<Counter.x: int, shape (2,)>\n[-5 -5]",
    ]


def test_a_layer_of_a_class_from_main_runs_compiled_on_a_dask_cluster(tmp_path):
    main = """
def work(layer):
    layer.step()
    return layer, explain(layer.step).splitlines()[1]

if __name__ == "__main__":
    from distributed import Client, LocalCluster

    options = dict(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        layer, engine = client.submit(work, Layer[Counter](2)).result()
    layer.step()
    print(layer.x, engine)
"""
    path = script(tmp_path, COUNTER.format(3) + main)
    assert "[6 6] engine: compiled" in python(path, DASK_TEMPORARY_DIRECTORY=tmp_path)


@pytest.mark.parametrize(("page", "text"), [(PAGE, reference), (FUNCTIONS_PAGE, functions)])
def test_a_generated_page_is_up_to_date(page, text):
    assert page.read_text(encoding="utf-8") == text(), "run docs/build_reference.py"


@pytest.mark.parametrize("example", sorted(path.name for path in (ROOT / "examples").glob("*.py")))
def test_the_gallery_shows_each_example(example):
    assert f"../examples/{example}" in (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
