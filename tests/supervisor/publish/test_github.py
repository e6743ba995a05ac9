"""What Ramet reads from GitHub and writes to it, against a bare remote and the stand-in for `gh`."""

import threading

import pytest
import trio

from ramet.supervisor.errors import RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.publish import gh_program
from ramet.supervisor.publish.refusals import PushRefused
from ramet.supervisor.publish.remote import GitHubRemote
from support.gh.store import locked
from support.github import GitHub

# An older `gh` prints colours without being asked, and does not know the flag for that.
OLDER_GH = """#!/bin/sh
case "$*" in
  *--allow-escape-sequences) echo "unknown flag: --allow-escape-sequences" >&2; exit 1;;
  */logs) exec new-gh "$@" --allow-escape-sequences;;
esac
exec new-gh "$@"
"""


@pytest.fixture
def github(project, monkeypatch):
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("GH_REPO", raising=False)
    return GitHub(project)


@pytest.fixture
def remote(project, github):
    return GitHubRemote(Repository(project.root), "main")


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait, none of which takes place."""
    asked = []

    def sleep(seconds):
        if seconds > 0:
            asked.append(seconds)

    monkeypatch.setattr(gh_program, "_sleep", sleep)
    return asked


def commit_on(project, parent, message):
    return project.git("commit-tree", "-p", parent, "-m", message, "HEAD^{tree}").strip()


def open_pull(project, remote, branch):
    remote.push(commit_on(project, "HEAD", branch), branch)
    return remote.create_pull_request(branch, f"Title of {branch}", "Body")


@pytest.mark.parametrize("in_fork", [False, True])
def test_pull_requests_are_found_without_their_branch_and_before_they_are_indexed(project, github, in_fork):
    if in_fork:
        github.make_fork()
    remote = GitHubRemote(Repository(project.root), "main")
    closed, merged, _ = (open_pull(project, remote, name) for name in ("ramet/a", "ramet/b", "ramet-other/c"))
    github.pause_search_index()
    fresh = open_pull(project, remote, "ramet/d")
    tips = {branch: github.git("rev-parse", branch) for branch in ("ramet/a", "ramet/b", "ramet/d")}
    github.close(closed, delete_branch=True)
    base = github.merge(merged, squash=in_fork, delete_branch=True)

    pulls = remote.pull_requests_under("ramet")

    assert [(pull.url, pull.state) for pull in pulls] == [(fresh, "open"), (merged, "merged"), (closed, "closed")]
    assert {pull.branch: pull.head for pull in pulls} == tips
    assert remote.fetch_base_tip("main") == base
    assert project.git("cat-file", "-t", base).strip() == "commit"
    assert remote.fetch_base_tip("gone") is None


def test_remarks_tell_who_may_write_and_what_is_settled(project, github, remote):
    url = open_pull(project, remote, "ramet/a")
    for login, role in (("ada", "maintain"), ("tom", "triage"), ("renamed", None), ("helper", "admin")):
        github.grant(login, role)
    edited = github.comment(url, "ada", "Frist")
    thread = github.comment(url, "ada", "On a line", path="a.py", line=3)
    github.comment(url, "tom", "A reply", reply_to=thread)
    github.comment(url, "ada", "Not sent", review="PENDING")
    github.comment(url, "ada", "Not sent either", path="a.py", line=4, review="PENDING")
    github.comment(url, "ada", "Good", review="APPROVED")
    github.resolve(github.comment(url, "ada", "Dismissed", review="CHANGES_REQUESTED"))
    github.resolve(github.comment(url, "renamed", "Hidden"))
    github.comment(url, None, "Of a deleted user")
    github.comment(url, "helper[bot]", "Of an app that has the name of an admin")
    remote.comment(url, "Our own")
    github.resolve(thread)
    github.edit(edited, "First")
    (pull,) = remote.pull_requests_under("ramet")

    remarks = remote.remarks(pull)

    assert [remark.body for remark in remarks if remark.may_write] == ["First", "On a line", "Good", "Dismissed"]
    assert [remark.body for remark in remarks if remark.settled] == ["On a line", "A reply", "Dismissed", "Hidden"]
    assert [remark.body for remark in remarks if remark.approves] == ["Good"]
    assert [remark.body for remark in remarks if remark.own] == ["Our own"]
    assert len({remark.id for remark in remarks}) == 9
    assert (remarks[2].kind, remarks[2].path, remarks[2].line) == ("line", "a.py", 3)
    assert remarks[2].thread == remarks[1].thread
    assert remote.remarks(pull) == remarks
    assert len([call for call in github.calls if call[1].endswith("/permission")]) == 3
    assert not any(remark.access_unknown for remark in remarks)

    github.hide_permissions()
    github.grant("eve", "admin")
    github.comment(url, "eve", "The token may not ask about me")
    latest = remote.remarks(pull)[-1]
    assert latest.access_unknown
    assert not latest.may_write


def test_every_page_is_read_and_the_pull_requests_of_others_are_not(project, github, remote):
    url = open_pull(project, remote, "ramet/a")
    thread = github.comment(url, "ada", "On a line", path="a.py", line=3)
    with locked(project.top) as store:
        (first,) = store.pulls
        for number in range(2, 2000):
            branch = f"ramet/{number}" if number <= 1005 else f"other/{number}"
            ended = {"state": "closed", "createdAt": store.now(), "remarks": []}
            store.pulls.append(first | ended | {"number": number, "url": str(number), "headRefName": branch})
        for number in range(101):
            store.add_remark(first, "ada", str(number), kind="comment")
            store.add_remark(first, "ada", str(number), kind="line", thread=thread)
    calls_before = len(github.calls)

    pulls = remote.pull_requests_under("ramet")

    assert [pull.number for pull in pulls] == list(range(1005, 0, -1))
    assert len(github.calls) - calls_before == 13
    assert len(remote.remarks(pulls[-1])) == 203


def test_only_the_latest_run_of_a_check_counts_and_a_failure_comes_with_its_log(project, github, remote):
    open_pull(project, remote, "ramet/a")
    (pull,) = remote.pull_requests_under("ramet")
    assert remote.failed_checks(pull) == []
    log = "noise\n" * 5000 + "\x1b[31mFAILED test_a\x1b[0m\n##[error]Exit code 1.\n" + "Cleaning up\n" * 200
    github.fail_check(pull.head, "test", "One test failed", log=log, annotations=[("a.py", 3, "It is wrong")])
    github.add_check(pull.head, "test", "SUCCESS", workflow="Another")
    github.fail_check(pull.head, "expired", "x" * 60_000)
    github.add_check(pull.head, "legacy", "ERROR", "It broke", status=True)
    github.add_check(pull.head, "waiting", "PENDING", status=True)
    for outcome in ("SUCCESS", None, "CANCELLED", "SKIPPED", "NEUTRAL"):
        github.fail_check(pull.head, f"then {outcome}", "")
        github.add_check(pull.head, f"then {outcome}", outcome)

    details = {check.name: check.details for check in remote.failed_checks(pull)}

    assert list(details) == ["test", "expired", "legacy"]
    assert details["test"].startswith("One test failed\n\na.py:3: It is wrong\n\nnoise\n")
    assert "noise\nFAILED test_a\n" in details["test"]
    assert details["test"].endswith("Exit code 1.")
    assert max(map(len, details.values())) < 5000
    assert details["legacy"] == "It broke"

    (project.bin / "gh").rename(project.bin / "new-gh")
    project.program("gh", OLDER_GH)
    assert remote.failed_checks(pull)[0].details == details["test"]


def test_a_shallow_clone_of_one_branch_can_fetch_another(project, github, remote):
    first = commit_on(project, "HEAD", "First")
    second = commit_on(project, first, "Second")
    remote.push(first, "main")
    remote.push(second, "ramet/a")
    project.git("clone", "-q", "--depth=1", github.path.as_uri(), str(project.top / "shallow"))
    clone = Repository(project.top / "shallow")
    refs = clone.git("for-each-ref").text

    assert GitHubRemote(clone, "main").fetch_tip("ramet/a") == second
    assert clone.is_ancestor(first, second)
    assert clone.git("for-each-ref").text == refs


def test_a_rate_limit_is_waited_out_as_github_asks_and_the_user_is_told(project, github, waits):
    notices = []
    remote = GitHubRemote(Repository(project.root), "main", on_wait=notices.append)
    github.limit_next("pr create", seconds=7)
    github.limit_next("pr ready", seconds=None, times=2)
    github.limit_next("api graphql", kind="primary", seconds=300)

    remote.mark_ready(open_pull(project, remote, "ramet/a"))

    assert len(remote.pull_requests_under("ramet")) == 1
    assert waits == [7, 60, 120, 301]
    assert len(notices) == 4
    assert notices[0] == "GitHub's rate limit was reached. `gh pr create` is tried again in 7s."


def test_waiting_has_an_end(github, remote, waits):
    github.limit_next(kind="primary", seconds=3000)
    with pytest.raises(RametError, match=r"for another 50m01s.*at most 15m00s.*API rate limit exceeded"):
        remote.list_pull_requests()
    assert waits == []

    github.limit_next(kind="outage", times=4)
    with pytest.raises(RametError, match=r"^`gh pr list` failed: HTTP 502[^\n]*$"):
        remote.list_pull_requests()
    assert waits == [1, 2, 4]


@pytest.mark.parametrize("after_effect", [False, True])
def test_a_write_that_failed_is_made_exactly_once(project, github, remote, waits, after_effect):
    for command in ("pr create", "pr comment"):
        github.limit_next(command, kind="outage", after_effect=after_effect)

    url = open_pull(project, remote, "ramet/a")
    remote.comment(url, "It is \x1b[1mdone")

    assert [pull["url"] for pull in github.pulls] == [url]
    assert len(github.comments(url)) == 1
    assert waits == [1, 1]


def test_writes_to_github_com_are_a_second_apart(project, github, waits):
    project.program("gh", "#!/bin/sh\n")
    gh = gh_program.Gh(project.root, "github.com", None)

    gh.write(["pr", "ready"])
    gh.write(["pr", "ready"])
    gh.read(["pr", "list"])

    assert len(waits) == 1
    assert waits[0] <= 1


def test_a_task_that_is_cancelled_stops_waiting_and_sends_nothing_more(project, github):
    github.limit_next("pr create", seconds=600)
    ended = threading.Event()

    async def cancel_while_waiting():
        with trio.CancelScope() as scope:
            repo = Repository(project.root)
            remote = GitHubRemote(repo, "main", on_wait=lambda _: trio.from_thread.run_sync(scope.cancel))

            def work():
                try:
                    open_pull(project, remote, "ramet/a")
                finally:
                    ended.set()

            await trio.to_thread.run_sync(work, abandon_on_cancel=True)

    trio.run(cancel_while_waiting)

    assert ended.wait(30)
    assert len(github.calls) == 1


def test_a_push_over_the_commits_of_another_is_told_from_one_that_a_hook_declines(project, github, remote):
    remote.push(commit_on(project, "HEAD", "Theirs"), "ramet/a")
    ours = commit_on(project, "HEAD", "Ours")
    with pytest.raises(PushRefused, match="Someone else has pushed") as refused:
        remote.push(ours, "ramet/a")
    assert refused.value.moved

    github.hook("echo Not on Fridays; exit 1")
    with pytest.raises(PushRefused, match=r"Not on Fridays\nA hook on the remote declined it") as refused:
        remote.push(ours, "ramet/b")
    assert not refused.value.moved
