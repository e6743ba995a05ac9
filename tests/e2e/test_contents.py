"""What a worktree holds besides its commit, and that none of it enters a commit."""

import subprocess
import sys

import pytest

from support.people import needs
from support.project import marker, processes_with, until
from support.standin import WAIT, call, calls, shell, spawn, write

pytestmark = pytest.mark.slow


def test_listed_ignored_files_are_copied_and_never_committed(project):
    project.commit({".gitignore": ".env\nlocal/\n*.log\nnode_modules/\n", "app/main": ""})
    project.write(
        {".worktreeinclude": b"\xef\xbb\xbflocal/keys/\r\n# a comment\r\nnotes.txt\r\n", "notes.txt": "untracked"}
    )
    project.write({".env": "A\n", "app/.env": "B\n", "local/keys/k": "C\n", "local/big": "", "node_modules/x/.env": ""})
    look = "cat .env app/.env local/keys/k; ls local; git status --short; test ! -e notes.txt"
    careless = "echo changed > .env; touch new; : > .gitignore; git add -f .env node_modules new; git commit -qm Oops"
    done = project.batch({"look": look, "careless": careless}, check="test -s .env")
    assert done.code == 0, done
    assert done.tasks["look"]["result"] == "A\nB\nC\nkeys\n", done
    assert project.files(done.json["commit"]) == {"app/main", "new"}
    assert project.git("log", "--full-history", done.json["commit"], "--", ".env", "node_modules") == ""
    assert (project.root / ".env").read_text() == "A\n"


def test_setup_runs_before_children_and_checks_and_only_later_changes_are_work(project):
    project.commit({"lock": "old\n", "stale": ""})
    setup = "echo built > built; echo made > made; echo new > lock; rm stale"
    tasks = {
        "idle": "cat built lock; git status --short; git commit -qam Careless",
        "commits": "touch mine; git add mine; git commit -qm Mine",
        "edits": "echo more >> made; echo more >> lock",
    }
    done = project.batch(tasks, setup=setup, check="test -e built")
    assert done.states == {"idle": "unchanged", "commits": "merged", "edits": "merged"}, done
    assert done.tasks["idle"]["result"] == "built\nnew\n M lock\n D stale\n"
    assert project.files(done.json["commit"]) == {"lock", "stale", "mine", "made"}
    assert project.show(done.json["commit"], "lock") == "new\nmore"
    assert project.git("log", "-1", "--format=%s", done.tasks["commits"]["ref"]) == "Mine"
    assert "echo built" in project.ramet("logs", "idle").out
    same = project.batch({"a": "sleep 0.02; echo new > lock"}, setup=setup)
    assert project.show(same.json["commit"], "lock") == "new"


def test_what_was_put_in_stays_out_when_its_folder_moves_or_is_new(project):
    project.commit({".gitignore": "/a/.env\n/a/node_modules\n", "a/main": ""})
    project.write({"a/.env": "secret", "a/node_modules/x": "", "new/app": "", "new/node_modules/y": "y"})
    done = project.batch({"a": "cat new/node_modules/y; git mv a b"}, "--dirty")
    assert done.tasks["a"]["result"] == "y"
    assert project.files(done.json["commit"]) == {"b/main", "new/app"}


def test_an_agent_gets_to_repair_work_that_breaks_setup(project, model):
    project.commit({"code.sh": "true"})
    model.script("Work", write("code.sh", "false"), "Done.", write("code.sh", "true # mended"), "Done.")
    done = project.batch({"a": {"prompt": "Work"}}, setup="sh code.sh", check="true")
    assert done.states == {"a": "merged"}
    assert "On your files as they are, the setup command failed" in model.requests[2].news


def test_setup_runs_again_if_a_crash_has_cost_the_child_its_slot(project, model):
    model.script("Work", shell("touch mine; hold a"), shell("ls mine $TMPDIR/db$RAMET_SLOT"), "Done.")
    crashing = project.start_batch({"a": {"prompt": "Work"}}, setup="touch $TMPDIR/db$RAMET_SLOT")
    until(lambda: list(project.state.glob("sessions/*/*/work/1/tree/mine")))
    crashing.process.kill()
    crashing.finish()
    project.start_batch({"b": "hold b"}).prints("holding b")
    assert project.ramet("resume", "--session", crashing.session).code == 0
    assert "db2\nmine" in model.requests[-1].news


def test_a_parent_takes_in_a_change_to_a_file_that_setup_wrote(project, model):
    project.commit({"lock": "old\n"})
    project.write({".ramet/config.toml": 'setup = "echo setup >> lock; touch built"'})
    model.script("Lead", spawn("child"), WAIT, shell("cat lock; ls"), "Done.")
    model.script("child", write("lock", "child\n"), "Done.")
    done = project.ramet("run", "Lead", "--json")
    assert model.seen("Lead")[-1].news == "child\nREADME.md\nbuilt\nlock\n"
    assert project.files(done.json["commit"]) == {"lock"}
    assert project.show(done.json["commit"], "lock") == "child"


def test_a_failing_setup_costs_no_model_call(project, model):
    done = project.batch({"a": {"prompt": "Work"}}, setup="touch junk; echo no compiler; exit 3")
    assert done.tasks["a"]["reason"] == "the setup command failed:\nno compiler"
    assert done.code == 1
    assert done.tasks["a"]["commit"] is None
    assert model.requests == []


@pytest.fixture
def nested(project):
    """A repository with the submodule `lib`, which has the submodule `inner` and a later commit."""
    top, local = project.root, ("-c", "protocol.file.allow=always")
    for name in ("inner", "lib"):
        project.root = project.top / name
        project.root.mkdir()
        project.init()
        project.commit({"code": f"{name}\n"})
    project.git(*local, "submodule", "add", "-q", project.top / "inner", "inner")
    project.git("commit", "-qm", "Add inner")
    project.commit({"code": "later\n"})
    project.root = top
    project.git(*local, "submodule", "add", "-q", project.top / "lib", "vendor/lib")
    project.git("-C", "vendor/lib", "checkout", "-q", "HEAD~")
    project.git("commit", "-qam", "Add lib")
    project.git(*local, "submodule", "update", "-q", "--init", "--recursive")
    return project


def test_submodules_are_filled_and_no_edit_in_one_is_dropped(nested):
    before = nested.fingerprint()
    # This writes to git's config, which a child cannot do on macOS.
    update = "true" if sys.platform == "darwin" else "git submodule -q update --init --recursive"
    tasks = {
        "reads": f"{update}; cat vendor/lib/code vendor/lib/inner/code; git status -s",
        "bumps": "git -C vendor/lib checkout -q main",
        "edits": "echo edit > vendor/lib/inner/code",
        "commits": "cd vendor/lib; echo commit > code; git commit -qam Inside",
        "stashes": "cd vendor/lib; echo stash > code; git stash -q",
    }
    done = nested.batch(tasks, check="test -e vendor/lib/inner/code")
    assert done.states == {**dict.fromkeys(tasks, "failed"), "reads": "unchanged", "bumps": "merged"}, done
    assert done.tasks["reads"]["result"] == "lib\ninner\n"
    assert nested.git("rev-parse", f"{done.json['commit']}:vendor/lib") == nested.git(
        "-C", "vendor/lib", "rev-parse", "main"
    )
    assert nested.show(done.tasks["edits"]["ref"], "vendor/lib/inner/code") == "edit"
    assert nested.show(done.tasks["commits"]["ref"], "vendor/lib/code") == "commit"
    assert "submodule vendor/lib" in done.tasks["edits"]["reason"]
    assert "its worktree was kept" in done.tasks["stashes"]["reason"]
    assert {path: held for path, held in nested.fingerprint().items() if "worktrees" not in path.parts} == before


def test_a_submodule_can_be_moved_built_in_and_have_dependencies(nested):
    nested.write({"vendor/lib/node_modules/x": "dependency\n"})
    tasks = {
        "idle": "cat vendor/lib/node_modules/x",
        "moves": "git mv vendor third",
        "abandons": "cd vendor/lib; git commit -q --allow-empty -m Inside; git checkout -q HEAD~",
    }
    done = nested.batch(tasks, setup="cd vendor/lib; touch built.o; echo patched >> code")
    assert done.states == {"idle": "unchanged", "moves": "merged", "abandons": "failed"}, done
    assert done.tasks["idle"]["result"] == "dependency\n"
    assert nested.git("ls-tree", done.json["commit"], "third/lib").startswith("160000")


def test_the_first_large_file_of_a_repository_is_stored(project):
    needs("git-lfs")
    project.git("lfs", "install", "--skip-repo")
    assert project.batch({"a": "git lfs track '*.bin'; echo first > a.bin"}, "--apply").code == 0
    assert (project.root / "a.bin").read_text() == "first\n"


def test_a_submodule_that_is_not_checked_out_is_named(nested):
    nested.git("submodule", "deinit", "-q", "--force", "--all")
    done = nested.batch({"a": "ls vendor/lib"})
    assert done.states == {"a": "unchanged"}
    assert done.tasks["a"]["result"] == ""
    assert "These submodules are empty: vendor/lib" in done.err


@pytest.mark.parametrize("partial", [False, True])
def test_a_sparse_checkout_stays_sparse_and_deletes_nothing(project, partial):
    project.commit({"in/a": "1", "out/b": "2", "far/c": "3"})
    project.git("config", "uploadpack.allowFilter", "true")
    options = ["--sparse", "-c", "index.version=4", *["--filter=blob:none"] * partial]
    project.git("clone", "-q", *options, project.root.as_uri(), project.top / "clone")
    project.root = project.top / "clone"
    project.git("sparse-checkout", "set", "--sparse-index", "in")
    tasks = {
        "inside": "ls; echo 4 > in/a; git commit -qam Edit",
        "loses": "rm $(git rev-parse --git-path index); touch new",
    }
    tasks |= (
        {} if partial else {"outside": "git sparse-checkout add out; echo 5 > out/b; rm in/a; git checkout -q in/a"}
    )
    done = project.batch(tasks, check="test ! -e far")
    assert done.code == 0, done
    assert done.tasks["inside"]["result"] == "README.md\nin\n", done
    assert project.files(done.json["commit"]) == {"in/a", "out/b", "far/c", "new"}
    assert project.show(done.json["commit"], "out/b") == ("2" if partial else "5")


@pytest.fixture
def large(project):
    needs("git-lfs")
    project.git("lfs", "install", "--skip-repo")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n"})
    project.commit({"model.bin": "weights\n", "gone.bin": "not fetched\n"})
    return project


def test_large_files_have_their_content_and_new_ones_are_stored(large):
    done = large.batch(
        {"a": "cat model.bin; git status -s; echo fresh > new.bin"}, "--apply", check="grep weights model.bin"
    )
    assert done.code == 0, done
    assert done.tasks["a"]["result"] == "weights\n", done
    assert large.show("HEAD", "new.bin").startswith("version https://git-lfs")
    assert (large.root / "new.bin").read_text() == "fresh\n"
    large.git("lfs", "fsck")


def test_the_user_and_the_agent_are_told_of_large_files_that_are_pointers(large, model):
    digest = large.show("HEAD", "gone.bin").split("sha256:")[1][:64]
    next(large.root.glob(f".git/lfs/objects/*/*/{digest}")).unlink()
    large.write({"gone.bin": large.show("HEAD", "gone.bin") + "\n"})
    model.script("Look", shell("cat model.bin gone.bin"), "Done.")
    done = large.batch({"a": {"prompt": "Look"}})
    assert done.states == {"a": "unchanged"}, done
    assert model.requests[-1].news.startswith("weights\nversion https://git-lfs")
    for told in (done.err, model.requests[0].raw.decode()):
        assert "pointers, without their content: gone.bin." in told


def test_filters_run_inside_and_one_that_fails_starts_no_child(project, model):
    for step in ("clean", "smudge"):
        project.git("config", f"filter.rot.{step}", "tr a-z n-za-m")
    project.commit({".gitattributes": "*.rot filter=rot\n", "old.rot": "abc"})
    done = project.batch({"a": "cat old.rot; printf def > new.rot"})
    assert done.tasks["a"]["result"] == "abc"
    assert project.show(done.json["commit"], "new.rot") == "qrs"

    project.git("config", "filter.rot.smudge", "false")
    done = project.batch({"a": {"prompt": "Work"}})
    assert done.states == {"a": "failed"}
    assert model.requests == []
    assert "skip_filters" in done.tasks["a"]["reason"]


def test_outside_a_repository_children_share_the_folder_and_are_still_confined(empty, model):
    empty.write({"notes": "old\n", ".ramet/config.toml": 'setup = "echo once >> setups"'})
    model.script("Lead", calls(spawn("a"), spawn("b")), WAIT, call("search", pattern="by"), "Done.")
    model.script("a", write("a", "by a"), "Done.")
    model.script("b", shell(f"echo by b > b; touch {empty.bin}/x .ramet/x"), "Done.")
    done = empty.ramet("run", "Lead", "--json", "--check", "test -e a -a -e b")
    assert done.code == 0, done
    assert done.json["branch"] is None, done
    assert done.json["verified"] is True, done
    assert "there is no isolation" in done.err
    assert model.seen("Lead")[-1].news == "a:1:by a\nb:1:by b\n"
    assert {path.name for path in empty.root.rglob("*")} == {"notes", "a", "b", "setups", ".ramet", "config.toml"}
    assert (empty.root / "setups").read_text() == "once\n"
    assert not (empty.bin / "x").exists()
    assert empty.ramet("ps", "--json").states == dict.fromkeys(["lead", "a", "b"], "merged")
    assert "ran outside git" in empty.ramet("apply").err

    red = empty.batch({"{item}": {"for_each": "n*", "command": "rm {item}"}}, check="cat notes")
    assert red.code == 1
    assert red.json["reason"] == "the check fails on the folder"
    assert empty.batch({"a": {"command": "true", "race": 2}}).code == 2
    assert "holds your home folder" in empty.ramet("batch", empty.task_file({"a": "true"}), cwd=empty.home).err


@pytest.mark.linux
def test_only_the_flag_runs_without_a_sandbox_and_it_is_logged(project):
    project.write({".venv/lib/python3.11/site-packages/mine.pth": f"{project.root}/src\n"})
    word = marker()
    file = project.task_file({"a": f"(setsid sleep {word} &); touch a .venv/new {project.top}/outside"})
    project.env |= {"RAMET_NO_SANDBOX": "1", "RAMET_WORKTREES": "auto"}
    # In a user namespace that allows no further one, bubblewrap fails as it does in Docker.
    jail = ["unshare", "-r", "sh", "-c", 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"', "sh"]
    if subprocess.run([*jail, "true"]).returncode:
        pytest.skip("needs unshare")
    refused = project.ramet("batch", file, "--json", through=jail)
    assert refused.code == 3
    assert refused.out == ""
    assert "--no-sandbox" in refused.err

    done = project.ramet("batch", file, "--json", "--no-sandbox", through=jail)
    assert done.code == 0, done
    assert project.files(done.json["commit"]) == {"a"}, done
    assert (project.top / "outside").exists()
    assert not (project.root / ".venv/new").exists()
    assert len(project.events(done.json["session"], "sandbox_waived")) == 1
    assert "There is no sandbox" in done.err
    assert "mine.pth is an editable install" in done.err
    until(lambda: not processes_with(word))
