"""`ramet init` tries what it proposes, and writes nothing as if it had passed when it had not."""

import json
import os
import select
import signal
import sys
import tomllib

import pytest

from support.people import needs
from support.project import marker, processes_with, until
from support.registry import open_registry

PASSES = "import unittest\nclass Test(unittest.TestCase):\n    def test_it(self): pass\n"
FAILS = PASSES.replace("pass\n", "self.fail('it is broken')\n")


@pytest.fixture(autouse=True)
def has_make():
    needs("make")


def written(project):
    return (project.root / ".ramet/config.toml").read_text()


def test_only_an_ignored_folder_that_the_check_made_becomes_a_cache(project):
    makefile = "test:\n\tmkdir -p build obj && touch build/a obj/a\n"
    project.commit({"Makefile": makefile, ".gitignore": "build/\n_build/\n"})
    project.write({"_build/left-by-the-user": ""})
    before = project.fingerprint()
    done = project.ramet("init")
    assert done.code == 0
    assert "Running `make test`, from Makefile" in done.err
    assert "check: make test (it passed in" in done.out
    assert "builds in obj, which git does not ignore" in done.out
    assert tomllib.loads(written(project))["caches"] == ["build"]
    assert project.fingerprint().keys() - before.keys() == {project.root / ".ramet/config.toml"}


@pytest.mark.parametrize("recipe", ["mkdir build", "rm -rf build && mkdir build"])
def test_a_folder_that_the_check_cannot_start_from_is_no_cache(project, recipe):
    project.commit({"Makefile": f"test:\n\t{recipe} && touch build/a\n", ".gitignore": "build/\n"})
    found = project.ramet("init", "--json").json
    assert found["verdict"] == "passed"
    assert found["caches"] == []


@pytest.mark.slow
def test_the_version_file_that_an_install_wrote_into_the_package_is_copied(project):
    makefile = "test:\n\ttest -e src/app/_version.py\n"
    project.commit({"Makefile": makefile, "src/app/__init__.py": "", ".gitignore": "_version.py\n.tox/\n"})
    project.write({"src/app/_version.py": "", ".tox/app/__init__.py": "", ".tox/app/_version.py": ""})
    assert project.ramet("init", "--json").json["verdict"] == "passed"
    assert tomllib.loads(written(project))["copy"] == [".env", "/src/app/_version.py"]


def test_the_next_command_is_tried_when_the_first_cannot_run(project):
    project.commit({"Makefile": "test:\n\tno-such-runner\n", "test_a.py": PASSES})
    found = project.ramet("init", "--json").json
    assert [(row["command"], row["verdict"]) for row in found["trials"]] == [
        ("make test", "failed"),
        ("python3 -m unittest", "passed"),
    ]
    assert found["verdict"] == "passed"
    assert tomllib.loads(written(project))["check"] == "python3 -m unittest"
    assert 'It failed with exit code 2.\n# check = "make test"' in written(project)
    report = project.ramet("init", "--force").out
    assert "no-such-runner" in report
    assert "The first choice, `make test`, did not pass" in report


def test_a_failing_check_is_marked_and_a_lesser_language_does_not_stand_in(project):
    lesser = {"package.json": '{"scripts": {"test": "true"}}'}
    project.commit({"runtests.py": FAILS + "unittest.main()\n", "app.py": "", **lesser})
    done = project.ramet("init")
    assert done.code == 0
    assert "it is broken" in done.out
    assert "No check passed" in done.out
    assert "Running `npm" not in done.err
    assert "# DID NOT PASS: it failed with exit code 1" in written(project)
    assert tomllib.loads(written(project))["check"] == "python3 runtests.py"


@pytest.mark.slow
def test_only_ci_may_leave_out_the_tests_that_failed(project):
    project.program("with-pytest", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    (project.bin / "with-pytest").replace(project.bin / "python3")
    project.env["RAMET_READABLE"] = sys.prefix
    project.commit({"pytest.ini": "", "test_a.py": PASSES + "def test_online(): assert False\n"})
    found = project.ramet("init", "--json").json
    assert [row["failed_tests"] for row in found["trials"]] == [["test_a.py::test_online"]]
    assert found["verdict"] == "failed"

    project.commit({".gitlab-ci.yml": "unit:\n  script: pytest -k 'not online'\n"})
    found = project.ramet("init", "--json", "--force").json
    assert found["check"] == "python3 -m pytest -q -k 'not online'"
    assert found["verdict"] == "passed"


def test_nothing_runs_without_a_trial_outside_git_or_before_the_first_commit(empty):
    empty.write({"Makefile": "test:\n\ttouch ran\n"})

    def why_not_tried(*flags):
        found = empty.ramet("init", "--json", "--force", *flags).json
        assert found["verdict"] == "not_tried"
        assert found["trials"] == []
        assert '# NOT TRIED. To try it: ramet doctor --run-check\ncheck = "make test"' in written(empty)
        return found["why_not_tried"]

    assert "Outside a git repository" in why_not_tried()
    empty.git("init", "-q")
    assert "no commits" in why_not_tried()
    assert "--no-trial" in why_not_tried("--no-trial")
    assert not (empty.root / "ran").exists()


@pytest.mark.linux
def test_the_file_is_still_written_where_no_sandbox_works(project):
    project.commit({"Makefile": "test:\n\ttrue\n"})
    project.refuse_overlays()
    project.program("old-bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    done = project.ramet("init")
    assert done.code == 0
    assert "The check was not tried. No sandbox works here" in done.out
    assert "# NOT TRIED" in written(project)


def test_an_interrupted_trial_leaves_the_old_file_and_no_process(project):
    seconds = marker()
    project.commit({"Makefile": f"test:\n\tsleep {seconds}\n", ".ramet/config.toml": 'check = "true"\n'})
    running = project.start("init", "--force")
    until(lambda: processes_with(seconds), "the check to start")
    os.kill(running.process.pid, signal.SIGINT)
    done = running.finish()
    assert done.code == 130
    assert "Running `make test`" in done.err
    assert written(project) == 'check = "true"\n'
    assert processes_with(seconds) == []


def test_a_folders_name_cannot_add_a_setting(project):
    folder = "x\nnetwork = 'all'\n#"
    manifest = json.dumps({"dependencies": {"left": "1"}, "scripts": {"test": "true"}})
    project.commit({f"{folder}/package.json": manifest, f"{folder}/package-lock.json": "{}"})
    assert len(project.ramet("init", "--no-trial", "--json").json["install"]["commands"]) == 1
    assert tomllib.loads(written(project)).keys() == {"dependencies"}


@pytest.fixture
def registry(project):
    """The project needs a package from this registry, and the user has not installed it."""
    needs("npm")
    with open_registry() as registry:
        registry.publish_npm("left", "1.0.0", {"index.js": ""})
        (project.home / ".npmrc").write_text(f"registry={registry.npm_url}\n")
        manifest = {"name": "app", "dependencies": {"left": "1.0.0"}, "scripts": {"test": "node -e 'require(`left`)'"}}
        project.commit({"package.json": json.dumps(manifest)})
        yield registry


@pytest.mark.slow
def test_the_registry_is_reached_only_when_the_user_allows_it(project, registry):
    closed = project.ramet("init")
    assert "ramet init --force --allow-registries" in closed.out
    assert "# install_network = " in written(project)
    assert tomllib.loads(written(project)).keys() == {"check", "dependencies"}
    assert registry.requests == []

    opened = project.ramet("init", "--force", "--allow-registries")
    assert "install, as detected (worked)" in opened.out
    assert "It does pass after a fresh install" in opened.out
    assert tomllib.loads(written(project)).keys() == {"check", "dependencies", "install_network"}
    assert not (project.root / "node_modules").exists()
    assert project.batch({"a": "true"}, "--dry-run").code == 0


@pytest.mark.parametrize(("reply", "allowed"), [(b"y\n", True), (b"\n", False)])
def test_a_terminal_is_asked_about_the_registry(project, registry, reply, allowed):
    keyboard, terminal = os.openpty()
    screen = bytearray()

    def is_asked():
        # The echo of the reply may arrive apart from the question.
        if select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 4096))
        return b"May installs of dependencies reach localhost" in screen

    try:
        os.write(keyboard, reply)
        assert project.ramet("init", "--no-trial", stdin=terminal, stderr=terminal).code == 0
        until(is_asked, "the question")
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert ("install_network" in tomllib.loads(written(project))) is allowed


def test_an_install_is_described_and_only_a_command_that_can_be_copied_is_shown(project):
    manifest = json.dumps({"dependencies": {"left": "1"}})
    project.commit({"api/requirements.txt": "six\n", "ui/package.json": manifest, "ui/package-lock.json": "{}"})
    project.write({"api/.venv/pyvenv.cfg": "", "api/.venv/.gitignore": "*\n"})
    report = project.ramet("init", "--no-trial").out
    for text in (report, written(project)):
        assert "pip in api, from requirements.txt\n" in text
        assert "-m pip" not in text
        assert "cd ui && npm ci" in text


@pytest.mark.parametrize(
    ("products", "ignored", "expected"),
    [
        ("out/a.js tsconfig.tsbuildinfo", "out\n*.tsbuildinfo", ["out", "tsconfig.tsbuildinfo"]),
        ("out/a.js out/tsconfig.tsbuildinfo", "out", ["out"]),
        ("out/a.js", "out", []),
        ("out/a.js tsconfig.tsbuildinfo", "*.tsbuildinfo", []),
    ],
)
def test_typescripts_output_is_a_cache_only_together_with_its_record(project, products, ignored, expected):
    # Without a `rootDir`, the compiler puts its record among the output.
    sources = "" if "out/tsconfig" in products else '"rootDir": "../src",'
    project.commit({
        "Makefile": f"test:\n\tmkdir -p out && touch {products}\n",
        "tsconfig.json": '{\n// "outDir": "old",\n"extends": "./config/base"}',
        "config/base.json": '{"compilerOptions": {"outDir": "../out",' + sources + "}}",
        ".gitignore": ignored,
    })  # fmt: skip
    assert project.ramet("init", "--json").json["caches"] == expected


def test_the_cure_for_a_failed_check_names_no_flag_that_init_lacks(project):
    project.commit({"Makefile": "test:\n\tfalse\n"})
    report = project.ramet("init").out
    assert "edit `check` in .ramet/config.toml" in report
    assert "--check" not in report
    assert "--check" not in project.ramet("init", "--force", "--json").json["trials"][0]["hint"]
