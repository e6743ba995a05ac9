"""`ramet pr --split` opens several pull requests, each of which has passed the check alone on the base."""

import pytest

from ramet.supervisor import BadInput, BlockingClient
from support.deliveries import name_the_user, tree
from support.github import GitHub
from support.standin import WAIT, calls, shell, spawn, write

pytestmark = [pytest.mark.any_worktree, pytest.mark.slow]

CODEOWNERS = "/api/ @Org/Backend\r\n/web/ @org/web ada@example.com\r\n*.[ch] @nobody\r\n"
CHECK = "if test -e web/user && test ! -e api/library; then echo no library; exit 1; fi"


def assert_checked_and_holds_only(project, session, pull, paths):
    passed = {event["check"] for event in project.events(session, "check_finished") if event["passed"]}
    checked = [event["tree"] for event in project.events(session, "check_started") if event["check"] in passed]
    assert tree(project, pull["commit"]) in checked
    ever_changed = project.git("log", "--format=", "--name-only", "--no-renames", "-m", f"main..{pull['commit']}")
    assert set(ever_changed.split()) == set(paths)


def subjects(project, pull):
    return project.git("log", "--reverse", "--topo-order", "--format=%s", f"main..{pull['commit']}").splitlines()


def split(project, *args):
    done = project.ramet("pr", "--json", "--split", *args)
    assert done.code == 0, done
    return done.json["pull_requests"], done.err


def test_owners_get_their_own_files_and_later_only_what_is_new(project):
    name_the_user(project)
    files = {"api/old": "moved\n", "api/a": "", "web/a": "", "web/package.json": "{}", "yarn.lock": ""}
    project.commit(files | {".github/CODEOWNERS": CODEOWNERS, "CODEOWNERS": "* @ignored"})
    github = GitHub(project)
    tasks = {
        "both": "echo 1 > api/a; echo 1 > web/a; touch notes",
        "move": "mv api/old web/new; echo 1 > yarn.lock; echo '{ }' > web/package.json",
    }
    session = project.batch(tasks, check=CHECK).json["session"]

    (api, web, rest), said = split(project, "owners", "--draft", "--label", "bug", "--signoff")
    assert "line 3 has a range in [ ]" in said
    assert_checked_and_holds_only(project, session, api, ["api/a"])
    assert_checked_and_holds_only(
        project, session, web, ["web/a", "web/new", "api/old", "web/package.json", "yarn.lock"]
    )
    assert_checked_and_holds_only(project, session, rest, ["notes"])
    assert [pull["title"].rpartition(" (")[2] for pull in github.pulls] == [
        "org/backend)",
        "org/web, ada)",
        "no owner)",
    ]
    assert web["body"].startswith("This is part 2 of 3 of ")
    assert "`api/old`, `yarn.lock`" in web["body"]
    assert all("@" not in pull["title"] + pull["body"] for pull in github.pulls)
    assert all(pull["draft"] and pull["labels"] == ["bug"] for pull in github.pulls)
    assert [subject.startswith("Merge") for subject in subjects(project, web)] == [False, True, False, True]
    assert "Signed-off-by" in project.git("log", "-1", api["commit"])

    assert project.ramet("drop", "both").code == 0
    (later,), said = split(project, "owners", "--history", "tasks")
    assert f"close them: {rest['url']}, {api['url']}" in said
    assert later["url"] == web["url"]
    assert project.git("rev-parse", f"{later['commit']}^") == web["commit"]
    assert subjects(project, later)[-1].startswith("Revert")
    assert project.git("diff", "--name-only", web["commit"], later["commit"]) == "web/a"
    assert github.git("rev-parse", web["branch"]) == later["commit"]


def test_a_part_that_fails_alone_stops_them_all(project):
    project.commit({"api/a": "", "web/a": ""})
    github = GitHub(project)
    running = project.start_batch(
        {"library": "touch api/library", "gate": "hold gate", "user": {"command": "touch web/user", "needs": ["gate"]}},
        check=CHECK,
    )
    running.reach("library", "merged")
    project.release("gate")
    session = running.finish().json["session"]

    refused = project.ramet("pr", "--split", "owners")
    assert refused.code == 2, refused
    assert "needs a CODEOWNERS file, and main has none" in refused.err
    project.commit({"docs/CODEOWNERS": CODEOWNERS})
    refused = project.ramet("pr", "--split", "owners")
    assert refused.code == 1, refused
    assert "1 of 2 parts did not pass alone" in refused.err
    assert "owned by @org/web, ada@example.com (web/user), the check fails:\n  | no library" in refused.err

    refused = project.ramet("pr", "--split", "tasks")
    assert refused.code == 1, refused
    assert 'The check fails with only "user". That work may depend on "library"' in refused.err
    assert f"ramet pr --session {session} library user\n" in refused.err
    assert f"ramet pr --split tasks --session {session} library\n" in refused.err
    assert not github.branches


def test_a_leads_children_get_one_each_and_a_second_run_finishes_the_first(project, model):
    github = GitHub(project)
    model.script("Lead", calls(write("frame", "one\n"), spawn("inside"), spawn("left"), spawn("right"), WAIT), "Done.")
    model.script("inside", shell("echo two >> frame"), "Done.")
    for name in ("left", "right"):
        model.script(name, write(name, "x"), "Done.")
    session = project.ramet("run", "Lead", "--check", "true", "--json").json["session"]

    hook = github.hook("test $(git for-each-ref refs/heads | wc -l) -lt 3")
    broken = project.ramet("pr", "--split", "tasks", "--title", "Frames")
    assert broken.code == 1, broken
    assert (
        '"lead", "inside" share one pull request, since "inside" builds on what "lead" changed in frame' in broken.err
    )
    assert [pull["url"] in broken.err for pull in github.pulls] == [True, True]
    before = {branch: github.git("rev-parse", branch) for branch in github.branches}
    hook.unlink()

    pulls, _ = split(project, "tasks", "--title", "Frames")
    assert [pull["created"] for pull in pulls] == [False, False, True]
    assert before == {pull["branch"]: pull["commit"] for pull in pulls[:2]}
    assert {pull["title"] for pull in github.pulls} == {"Frames (lead, inside)", "Frames (left)", "Frames (right)"}
    assert "because `inside` builds on what `lead` changed in `frame`" in github.pulls[0]["body"]
    files = {("lead", "inside"): "frame", ("left",): "left", ("right",): "right"}
    for pull in pulls:
        assert_checked_and_holds_only(project, session, pull, [files[tuple(pull["tasks"])]])


def test_tasks_that_need_each_other_share_one_and_a_second_run_pushes_nothing(project, monkeypatch):
    name_the_user(project)
    github = GitHub(project)
    tasks = {"first": "touch first", "second": {"command": "touch second", "needs": ["first"]}, "apart": "touch apart"}
    session = project.batch(tasks, check="true", signoff=True).json["session"]

    pulls, said = split(project, "tasks")
    assert '"second" needs "first"' in said
    assert sorted(pull["tasks"] for pull in pulls) == [["apart"], ["first", "second"]]
    for pull in pulls:
        assert_checked_and_holds_only(project, session, pull, pull["tasks"])
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    stored = BlockingClient.attach(session, project.root)
    assert [pull.commit for pull in stored.pr(split="tasks")] == [pull["commit"] for pull in pulls]
    assert len(github.pulls) == 2
    with pytest.raises(BadInput, match="cannot be split by"):
        stored.pr(split="files")
    assert 'also holds the work of "second"' in project.ramet("pr", "first", "--split", "tasks").err

    assert project.ramet("drop", "second").code == 0
    (first,), _ = split(project, "tasks", "first", "--history", "tasks")
    assert not first["created"]
    assert project.files(first["commit"]) == {"first"}
    assert subjects(project, first)[-1].startswith("Revert")


def test_too_many_parts_are_refused_before_any_is_checked(project):
    project.commit({"CODEOWNERS": "".join(f"/{number} @team{number}\n" for number in range(51))})
    session = project.batch({"all": "touch $(seq 0 50)"}, check="true").json["session"]
    refused = project.ramet("pr", "--split", "owners", "--dry-run")
    assert refused.code == 2, refused
    assert "would open 51 pull requests, and the limit is 50" in refused.err
    assert not project.events(session, "subset_asked")
