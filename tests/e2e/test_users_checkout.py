"""What a session takes from the user's checkout, and what it gives back."""

import os
import shutil

import pytest

from support.standin import call, calls, write


def test_children_start_from_the_users_head_and_not_from_the_remote(project):
    project.git("clone", "-q", project.root, project.top / "clone")
    project.root = project.top / "clone"
    head = project.commit({"unpushed": "mine\n"})
    assert project.git("rev-parse", "origin/HEAD") != head
    done = project.batch({"a": "git rev-parse HEAD; cp unpushed copy"})
    assert done.tasks["a"]["result"] == f"{head}\n"
    assert project.files(done.json["commit"]) == {"unpushed", "copy"}


@pytest.mark.parametrize("change", ["staged", "unstaged", "untracked"])
def test_any_one_kind_of_uncommitted_change_is_said_to_be_left_out(project, change):
    project.write({"new" if change == "untracked" else "README.md": "draft\n"})
    if change == "staged":
        project.git("add", "README.md")
    done = project.batch({"a": "cat *"})
    assert done.tasks["a"]["result"] == "hello\n"
    assert "left out" in done.err
    assert "--dirty" in done.err


def test_a_branch_that_is_checked_out_in_another_worktree_is_refused(project):
    project.git("worktree", "add", "-q", "-b", "feature", project.top / "other")
    before = project.fingerprint()
    refused = project.batch({"a": "touch a"}, "--branch", "feature")
    assert refused.code == 2, refused
    assert f"is checked out at {project.top / 'other'}" in refused.err, refused
    assert project.fingerprint() == before


@pytest.mark.slow
@pytest.mark.parametrize("collides", [None, "staged", "unstaged", "untracked"])
def test_apply_keeps_the_content_of_all_three_kinds_of_change_or_refuses_whole(project, collides):
    head = project.commit({"staged": "base\n", "unstaged": "base\n"})
    done = project.batch({"a": f"touch a; echo theirs > {collides or 'b'}"})
    project.write({"staged": "in the index\n"})
    project.git("add", "staged")
    mine = dict.fromkeys(["staged", "unstaged", "untracked"], "on disk\n")
    project.write(mine)
    applied = project.ramet("apply")
    assert {name: (project.root / name).read_text() for name in mine} == mine
    assert project.git("status", "--porcelain") == "MM staged\n M unstaged\n?? untracked"
    assert project.show("", "staged") == "in the index"
    assert project.git("stash", "list") == ""
    outcome = (applied.code, project.git("rev-parse", "HEAD"), (project.root / "a").exists())
    assert outcome == ((1, head, False) if collides else (0, done.json["commit"], True)), applied


@pytest.mark.slow
def test_a_submodule_is_filled_when_its_remote_is_gone(project):
    project.git("clone", "-q", project.root, project.top / "remote")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", project.top / "remote", "lib")
    project.git("commit", "-qm", "Add lib")
    shutil.rmtree(project.top / "remote")
    assert project.batch({"a": "cat lib/README.md"}).tasks["a"]["result"] == "hello\n"


@pytest.mark.slow
def test_modes_links_and_names_outside_ascii_survive_two_agents_edits_to_one_file(project, model):
    script, link = "données/脚本.sh", "lién"
    project.write({script: "first\n\n\n\nlast\n"})
    (project.root / script).chmod(0o755)
    (project.root / link).symlink_to(script)
    project.git("add", "--all")
    project.git("commit", "-qm", "Add a script and a link")
    model.script("Top", call("edit_file", path=script, old="first", new="FIRST"), "Done.")
    model.script("Bottom", call("edit_file", path=link, old="last", new="LAST"), "Done.")
    done = project.batch({name: {"prompt": name} for name in ("Top", "Bottom")}, "--apply", repairs=0)
    assert done.code == 0, done
    assert project.files("HEAD") == {script, link}, done
    assert [project.git("ls-tree", "HEAD", name).split()[0] for name in (script, link)] == ["100755", "120000"]
    assert os.readlink(project.root / link) == script
    assert (project.root / script).read_text() == "FIRST\n\n\n\nLAST\n"
    assert os.access(project.root / script, os.X_OK)


@pytest.mark.slow
@pytest.mark.linux
def test_file_tools_read_only_what_the_shell_can_and_the_checkouts_path_leads_to_the_worktree(anyone, standin):
    secret = anyone.home / ".ssh/id"
    secret.parent.mkdir()
    secret.write_text("SECRET\n")
    (anyone.home / "plain").write_text("shown\n")
    (anyone.root / "link").symlink_to(secret)
    anyone.git("add", "link")
    anyone.git("commit", "-qm", "Add a link")
    reads = (call("read_file", path=str(path)) for path in (anyone.home / "plain", secret, "link"))
    searches = (call("search", pattern=".", path=str(path)) for path in (secret.parent, "link"))
    standin.script("Look", calls(*reads, *searches, write(f"{anyone.root}/README.md", "mine\n")), "Done.")
    before = anyone.fingerprint()
    done = anyone.batch({"a": {"prompt": "Look"}}, "--model=m", f"--base-url={standin.url}/v1")
    news = standin.requests[-1].news
    assert news.startswith("1\tshown"), news
    assert "SECRET" not in news, news
    assert anyone.show(done.json["commit"], "README.md") == "mine"
    assert anyone.fingerprint() == before
