"""What is saved follows the worktree's own disk and the user's attributes, whatever else git has been told."""

import re

import pytest

pytestmark = pytest.mark.linux


def modes(project, commit):
    rows = project.git("ls-tree", "-r", "--format=%(path) %(objectmode)", commit).splitlines()
    return {path: mode for path, mode in map(str.split, rows) if path not in ("README.md", ".gitignore")}


@pytest.mark.parametrize("who", ["user", pytest.param("child", marks=pytest.mark.slow)])
def test_settings_that_describe_another_disk_hide_no_change(project, who):
    (project.root / "link").symlink_to("README.md")
    project.git("add", "link")
    project.commit({"Button.js": "code", "Src/a": "", "run": ""})
    settings = ["core.ignorecase true", "core.filemode false", "core.symlinks false"]
    command = "mv Button.js button.js; mkdir src; touch src/b; chmod +x run; rm link; echo text > link"
    for setting in settings:
        if who == "user":
            project.git("config", *setting.split())
        else:
            command = f"git config {setting}; {command}"
    done = project.batch({"a": command})
    assert done.code == 0, done
    assert modes(project, done.json["commit"]) == {
        "button.js": "100644",
        "Src/a": "100644",
        "src/b": "100644",
        "run": "100755",
        "link": "100644",
    }


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["core.trustctime false", "core.checkStat minimal"])
def test_an_edit_that_keeps_the_size_and_the_time_is_saved(project, setting):
    # Git may compare change times by whole seconds only.
    command = f"""
        git config {setting}; touch -t 202001010000 README.md; git update-index --refresh; sleep 1.1
        echo HELLO > README.md; touch -t 202001010000 README.md
    """
    done = project.batch({"a": command})
    assert project.show(done.json["branch"], "README.md") == "HELLO"


@pytest.mark.parametrize("place", ["attributes", pytest.param(".config/git/attributes", marks=pytest.mark.slow)])
def test_the_users_own_attributes_reach_children_and_rank_below_the_repositorys(project, place):
    project.commit({"old.txt": b"a\r\n"})
    file = project.home / place
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("*.sec filter=secret\n*.txt text eol=lf\n")
    if place == "attributes":
        project.git("config", "core.attributesFile", "~/attributes")
    project.git("config", "filter.secret.clean", "tr a-z n-za-m")
    tasks = {
        "writes": "echo abc > new.sec; printf 'b\\r\\nc' | tee new.txt > raw.txt; echo raw.txt -text > .gitattributes",
        "idle": "touch old.txt",
    }
    done = project.batch(tasks)
    assert done.states == {"writes": "merged", "idle": "unchanged"}, done
    saved = {path: project.show(done.json["commit"], path) for path in ("new.sec", "new.txt", "raw.txt")}
    assert saved == {"new.sec": "nop", "new.txt": "b\nc", "raw.txt": "b\r\nc"}


def test_relative_worktree_paths_with_reftable_leave_the_config_alone(project):
    major, minor = map(int, re.findall(r"\d+", project.git("version"))[:2])
    if (major, minor) < (2, 48):
        pytest.skip("needs git 2.48")
    project.root = project.top / "reftable"
    project.root.mkdir()
    project.init("--ref-format=reftable")
    project.git("config", "worktree.useRelativePaths", "true")
    before = (project.root / ".git/config").read_text()
    assert project.batch({"a": "touch a"}).states == {"a": "merged"}
    assert (project.root / ".git/config").read_text() == before


@pytest.mark.slow
@pytest.mark.parametrize("keeps_the_old_name", [False, True])
def test_a_dirty_snapshot_tells_names_apart_as_the_disk_does(project, keeps_the_old_name):
    project.commit({"Button.js": "old"})
    project.git("config", "core.ignorecase", "true")
    if not keeps_the_old_name:
        (project.root / "Button.js").unlink()
    project.write({"button.js": "new\n", "SECRET.LOG": "your git ignores this"})
    done = project.batch({"a": "echo more >> button.js"}, "--dirty", "--apply")
    assert done.code == 0, done
    assert project.files(done.json["commit"]) == ({"Button.js", "button.js"} if keeps_the_old_name else {"button.js"})
    assert (project.root / "button.js").read_text() == "new\nmore\n"
    assert (project.root / "Button.js").exists() == keeps_the_old_name
