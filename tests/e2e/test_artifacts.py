"""`artifacts`, `--artifacts` and `$RAMET_ARTIFACTS`."""

import os
import shutil
import signal

import pytest

from support.people import needs_overlay
from support.project import WRITE_DENIED
from support.standin import shell

pytestmark = pytest.mark.slow

BUILD = {"command": "mkdir -p dist && echo wheel > dist/a.log", "artifacts": ["dist"]}
USE = {"command": 'cat "$RAMET_ARTIFACTS/build/dist/a.log"', "needs": ["build"]}


def files_in(folder):
    found = (path for path in folder.rglob("*") if not path.is_dir())
    return {str(path.relative_to(folder)): path.read_text() for path in found if path.parent != folder}


@pytest.mark.any_worktree
@pytest.mark.parametrize("mode", ["checkout", "overlay"])
def test_files_are_kept_however_a_task_ends_and_its_dependants_can_only_read_them(project, mode):
    if mode == "overlay":
        needs_overlay()
    project.write({".venv/old": "the user's\n"})
    build = "echo a > a.log; echo b > .venv/built; chmod +x .venv/built; ln -s README.md link.log; mkfifo pipe.log"
    use = 'cd "$RAMET_ARTIFACTS"; test -x build/.venv/built && find . -type f | sort; touch build/new 2>&1 || true'
    tasks = {
        "build": {"command": build, "artifacts": ["*.log", ".venv/built", "README.md"]},
        "use": {"command": use, "needs": ["build"], "read_only": True},
        "../fails": "echo why > why.log; exit 1",
        "slow": {"command": "echo so far > slow.log; hold never", "timeout": 3},
        "race": {"command": 'echo "$RAMET_ATTEMPT" | tee lane.log > won; test "$RAMET_ATTEMPT" = 2', "race": 2},
        "large": "head -c 2000 /dev/zero > a.log; echo b > b.log",
        "each": {"command": "echo {item} | tee x.log y.log", "for_each": ["x"], "artifacts": "{item}.log"},
        "none": {"command": 'echo a > a.log; echo "${RAMET_ARTIFACTS-unset}"', "artifacts": []},
    }
    done = project.batch(tasks, "--artifacts", "out", artifacts=["*.log"], max_artifacts=1024, worktrees=mode)

    assert files_in(project.root / "out") == {
        "build/a.log": "a\n",
        "build/.venv/built": "b\n",
        "build/README.md": "hello\n",
        "%2E.%2Ffails/why.log": "why\n",
        "slow/slow.log": "so far\n",
        "race/lane.log": "2\n",
        "each%3Ax/x.log": "x\n",
        "large/b.log": "b\n",
    }, done
    assert os.access(project.root / "out/build/.venv/built", os.X_OK)
    assert project.git("status", "--porcelain") == ""
    assert done.tasks["build"]["artifacts"] == ["a.log", ".venv/built", "README.md"]
    assert done.tasks["build"]["artifacts_left_out"] == ["link.log is a link", "pipe.log is no regular file"]
    assert done.tasks["../fails"]["artifacts_folder"] == "%2E.%2Ffails"
    assert "max_artifacts" in done.tasks["large"]["artifacts_left_out"][0]
    assert done.tasks["use"]["result"].startswith("./build/.venv/built\n./build/README.md\n./build/a.log\n")
    assert WRITE_DENIED in done.tasks["use"]["result"]
    assert done.tasks["none"]["result"] == "unset\n"
    assert done.tasks["none"]["artifacts"] == []


def test_a_cancelled_task_keeps_its_files_and_a_retry_replaces_them(project):
    command = "if [ -e $(dirname $(command -v hold))/released-a ]; then echo > new.log; else echo > old.log; hold a; fi"
    running = project.start_batch({"a": command}, "--artifacts", "out", artifacts=["*.log"])
    running.prints("holding a")
    os.kill(running.process.pid, signal.SIGINT)
    running.finish()
    assert files_in(project.root / "out") == {"a/old.log": "\n"}

    project.release("a")
    assert project.ramet("resume", "--retry", "--json").tasks["a"]["artifacts"] == ["new.log"]
    assert files_in(project.root / "out") == {"a/new.log": "\n"}


def test_an_agent_is_told_of_artifacts_and_keeps_its_own_through_a_repair(project, standin):
    project.env |= {"RAMET_MODEL": "m", "RAMET_BASE_URL": f"{standin.url}/v1"}
    first = 'cp "$RAMET_ARTIFACTS/build/dist/a.log" first.log; echo > bad.txt'
    standin.script("Report", shell(first), "Done.", shell("rm bad.txt; echo > good.txt"), "Mended.")
    agent = {"prompt": "Report", "needs": ["build"], "artifacts": ["*.log", "*.txt"], "check": "test ! -e bad.txt"}

    done = project.batch({"build": BUILD, "agent": agent}, "--artifacts", "out")

    assert done.states["agent"] == "merged", done
    assert files_in(project.root / "out") == {
        "build/dist/a.log": "wheel\n",
        "agent/first.log": "wheel\n",
        "agent/good.txt": "\n",
    }
    assert 'folders of $RAMET_ARTIFACTS: "build"' in standin.requests[0].news


def test_a_command_with_until_has_the_files_of_its_last_round_and_an_agent_those_of_all(project, standin):
    project.env |= {"RAMET_MODEL": "m", "RAMET_BASE_URL": f"{standin.url}/v1"}
    standin.script("Count", shell("echo 1 | tee a > first.log"), "One.", shell("echo 2 | tee b > second.log"), "Two.")
    command = 'echo x >> count; cp count "round$(grep -c x count).log"'
    tasks = {
        "command": {"command": command, "until": "echo > until.log; test $(grep -c x count) = 2"},
        "agent": {"prompt": "Count", "until": "test -e b"},
        "use": {"command": 'cd "$RAMET_ARTIFACTS"; echo */*', "needs": ["command", "agent"]},
    }
    done = project.batch(tasks, "--artifacts", "out", artifacts=["*.log"])

    assert done.code == 0, done
    assert files_in(project.root / "out") == {
        "command/round2.log": "x\nx\n",
        "agent/first.log": "1\n",
        "agent/second.log": "2\n",
    }
    assert done.tasks["use"]["result"] == "agent/first.log agent/second.log command/round2.log\n"


def test_another_clone_gets_them_from_a_checkpoint(project):
    checkpoint = str(project.top / "checkpoint")
    first = project.batch({"build": BUILD, "use": USE}, "--checkpoint", checkpoint, "--limit", "1")
    assert first.tasks["use"]["result"] is None, first
    shutil.rmtree(project.state)
    project.git("clone", "-q", ".", "../clone")
    project.root = project.top / "clone"

    done = project.ramet("resume", "--from", checkpoint, "--artifacts", "out", "--json")

    assert done.tasks["use"]["result"] == "wheel\n", done
    assert files_in(project.root / "out") == {"build/dist/a.log": "wheel\n"}
    assert project.ramet("gc", "--force", "--older-than", "1ms").code == 0
    assert files_in(project.root / "out") == {"build/dist/a.log": "wheel\n"}


def test_a_folder_with_the_users_files_or_that_children_can_write_to_is_refused(project):
    project.commit({"src/build/mine.py": ""})
    refused = project.batch({"build": BUILD}, "--artifacts", "src")
    assert refused.code == 2
    assert "holds other files" in refused.out + refused.err

    shared = project.top / "shared"
    shared.mkdir()
    refused = project.batch({"build": BUILD}, "--artifacts", str(shared / "out"), writable=[str(shared)])
    assert refused.code == 2
    assert "children can write" in refused.out + refused.err

    refused = project.batch({"build": BUILD}, "--artifacts", "dist/*.whl")
    assert refused.code == 2
    assert "names a folder" in refused.out + refused.err


def test_other_outputs_can_lie_in_the_folder_and_are_never_replaced(project):
    done = project.batch({"build": BUILD, "rows": BUILD}, "--artifacts", "out", "--results", "out/rows")
    assert done.code == 1
    assert "--results writes there too" in done.json["reason"]
    assert len((project.root / "out/rows").read_text().splitlines()) == 2
    assert files_in(project.root / "out") == {"build/dist/a.log": "wheel\n"}


@pytest.mark.linux
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_as_they_are_logged_loses_none(project, when):
    arguments = ("batch", project.task_file({"build": BUILD, "use": USE}), "--json")
    killed = project.ramet(*arguments, "--artifacts", "out", die_at=("artifacts_kept", when))
    assert killed.code == -signal.SIGKILL
    done = project.ramet("resume", "--json")

    assert done.tasks["use"]["result"] == "wheel\n", done
    assert files_in(project.root / "out") == {"build/dist/a.log": "wheel\n"}
    assert len(project.events(done.json["session"], "artifacts_kept")) == 1
    assert len(project.events(done.json["session"], "attempt_started")) == 2
    assert project.ramet("replay").code == 0
