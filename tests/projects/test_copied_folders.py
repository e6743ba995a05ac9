"""Real tools in copies of the user's dependency folders: without overlays, and at another path without mounts."""

import json
import os
import subprocess
import sys

import pytest

from support.people import needs

pytestmark = [pytest.mark.downloads, pytest.mark.timeout(900)]

PYPROJECT = """
[build-system]
requires = ["{requires}"]
build-backend = "{backend}"
[project]
name = "shop"
version = "1"
"""
BACKENDS = {"setuptools": "setuptools.build_meta", "hatchling": "hatchling.build"}


def sh(project, script):
    """With the user's own environment, which knows the registries."""
    done = subprocess.run(["bash", "-ec", script], cwd=project.root, env=os.environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def one_after_another(project, tasks, *flags, **settings):
    before = project.fingerprint()
    running = project.start_batch(tasks, *flags, jobs=1, install="none", **settings)
    running.process.wait(800)
    done = running.finish()
    assert project.fingerprint() == before
    return done


@pytest.mark.parametrize("installer", ["npm", "pnpm"])
@pytest.mark.parametrize("flags", [(), ("--no-sandbox",)], ids=["sandbox", "no-mounts"])
def test_vitest_starts_and_what_one_task_installs_is_its_own(project, no_overlay, installer, flags):
    needs("npm")
    manifest = {"name": "shop", "type": "module", "devDependencies": {"vitest": "^3", "vite": "^6"}}
    project.commit(
        {
            "package.json": json.dumps(manifest),
            "vitest.config.js": "export default {};\n",
            "price.js": "export default 1;\n",
            "price.test.js": "import price from './price.js';\ntest('price', () => expect(price).toBe(1));\n",
            "extra/package.json": '{"name": "extra", "version": "1.0.0"}',
        }
    )
    tests = "node_modules/.bin/vitest run --globals"
    if installer == "npm":
        sh(project, "npm install --silent --no-audit")
        project.commit({"package-lock.json": (project.root / "package-lock.json").read_text()})
        add = "npm install --offline --no-save --no-audit ./extra"
    else:
        sh(
            project,
            "npm install --silent --prefix ../tools pnpm@10; ../tools/node_modules/.bin/pnpm i --store-dir ../store",
        )
        add = "ln -s ../extra node_modules/extra"
    show_if_relocated = f"grep -L {project.root} node_modules/.bin/vitest"
    tasks = {
        "installs": f"{add} && test -e node_modules/extra && {tests} && rm node_modules/vitest/vitest.mjs && touch a",
        "next": f"test ! -e node_modules/extra && {tests} && {show_if_relocated}; touch b",
        "breaks": "echo 'export default 2;' > price.js",
    }
    done = one_after_another(project, tasks, *flags, check=f"test ! -e node_modules/extra && {tests}")
    assert done.states == {"installs": "merged", "next": "merged", "breaks": "rejected"}, done
    assert "1 passed" in done.tasks["next"]["result"]
    if flags:
        assert done.tasks["next"]["result"].endswith("node_modules/.bin/vitest\n")


@pytest.mark.parametrize(
    ("installer", "backend", "package"),
    [("pip", "setuptools", "shop"), ("pip", "setuptools", "src/shop"), ("uv", "hatchling", "src/shop")],
)
def test_without_mounts_pytest_and_pip_use_the_copy(project, installer, backend, package):
    project.commit(
        {
            ".gitignore": ".venv/\n*.egg-info\n__pycache__\n",
            "pyproject.toml": PYPROJECT.format(requires=backend, backend=BACKENDS[backend]),
            f"{package}/__init__.py": "PRICE = 1\n",
            "tests/test_price.py": "import shop\n\ndef test_price():\n    assert shop.PRICE == 1\n",
        }
    )
    sh(project, f"{sys.executable} -m pip download -q -d ../wheels six")
    if installer == "pip":
        sh(project, f"{sys.executable} -m venv .venv; .venv/bin/pip install -q -e . pytest")
    else:
        sh(project, f"{sys.executable} -m pip install -q --target ../tools uv")
        uv = "../tools/bin/uv --cache-dir ../cache"
        sh(project, f"{uv} venv -q --seed -p {sys.executable}; {uv} pip install -q -p .venv -e . pytest")
    sh(project, ".venv/bin/pytest -q")  # so that Python has cached the modules that name the checkout
    install = f".venv/bin/pip install -q --no-index -f {project.top}/wheels six"
    tasks = {
        "installs": f"{install} && ls .venv/lib/*/site-packages/six.py && .venv/bin/pytest -q && touch a",
        "breaks": f"echo 'PRICE = 22' > {package}/__init__.py",
    }
    check = "! .venv/bin/python -c 'import six' && .venv/bin/pytest -q"
    done = one_after_another(project, tasks, "--no-sandbox", check=check)
    assert done.states == {"installs": "merged", "breaks": "rejected"}, done
    assert "editable install" not in done.err
