"""The shapes in which a result is delivered, and delivering again."""

import pytest

from support.deliveries import assert_no_markers, commits, deliver, name_the_user, straight_line, tree
from support.standin import WAIT, calls, shell, spawn, write

pytestmark = pytest.mark.slow
NUMBERS = "".join(f"{number}\n" for number in range(1, 21))


def resolving(first, resolution):
    """A script that takes one step, and another whenever it is told of a conflict."""

    def step(request):
        if "Resolve the conflicts" in request.news:
            return resolution
        return "Done." if request.step else first

    return step


def follow_up(project, model, task, command):
    model.script(task, lambda request: shell(command) if "Go on" in request.news else "Done.")
    done = project.ramet("send", "--reopen", task, "Go on")
    assert done.code == 0, done


def hand_over(project, session, **shape):
    """Deliver to the user's branch, after the sync that `apply` would begin with."""
    synced = project.ramet("sync")
    assert synced.code == 0, synced
    commit = deliver(project, session, **shape)
    project.git("merge", "--ff-only", commit)
    return commit


def test_children_and_grandchildren_are_a_commit_each_and_a_parent_has_one_only_for_its_own_edits(project, model):
    base = project.commit({"list": "top\n"})
    lead = [calls(spawn("a"), spawn("b"), shell("echo lead > list"), WAIT), shell("echo 'lead a' > list"), "Done."]
    model.script("Lead", *lead)
    model.script("a", shell("echo a > list"), "Done.")
    model.script("b", calls(spawn("c"), WAIT), "Done.")
    model.script("c", write("c", "c\n"), "Done.")
    done = project.ramet("run", "Lead", "--json")
    assert done.code == 0, done
    session = done.json["session"]

    commit = deliver(project, session, history="tasks")
    line = straight_line(project, f"{base}..{commit}")
    assert sorted(line[:2]) == [("a", ["list"]), ("c", ["c"])]
    assert line[2:] == [("lead", ["list"])]
    assert tree(project, commit) == tree(project, done.json["commit"])
    assert_no_markers(project, f"{base}..{commit}")

    single = deliver(project, session, history="single")
    assert commits(project, f"{base}..{single}") == [single]
    assert tree(project, single) == tree(project, commit)
    assert deliver(project, session) == done.json["commit"]
    assert project.git("rev-parse", done.json["branch"]) == done.json["commit"]


def test_later_rounds_and_a_syncs_resolution_are_folded_in_and_the_users_commits_stay_theirs(project, model):
    project.commit({"numbers": NUMBERS})
    model.script("a", shell("sed -i.log 's/^1$/a/' numbers"), "Done.")
    model.script("b", shell("sed -i.log 's/^10$/b/' numbers"), "Done.")
    model.script("c", shell("sed -i.log 's/^20$/c/' numbers"), "Done.")
    tasks = {"a": {"prompt": "a"}, "b": {"prompt": "b", "needs": ["a"]}, "c": {"prompt": "c", "needs": ["b"]}}
    done = project.batch(tasks)
    session = done.json["session"]
    follow_up(project, model, "a", "sed -i.log 's/^5$/a again/' numbers")
    follow_up(project, model, "b", "sed -i.log 's/^c$/c by b/' numbers")

    project.git("switch", "-q", done.json["branch"])
    project.write({"mine": "mine\n"})
    project.git("add", "mine")
    project.git("commit", "-qm", "Add mine\n\nFor my reasons.", "--author", "Other <other@example.com>")
    project.git("switch", "-q", "main")
    assert project.ramet("sync", done.json["branch"]).code == 0
    head = project.commit({"numbers": NUMBERS.replace("\n10\n", "\nuser\n")})
    resolution = shell("git show MERGE_HEAD:numbers | sed 's/^b$/b and user/' > numbers")
    model.script("The user's branch has moved", resolving("Done.", resolution))
    name_the_user(project)
    commit = hand_over(project, session, history="tasks", signoff=True)

    line = straight_line(project, f"{head}..{commit}")
    assert [name for name, _ in line] == ["a", "b", "c", "b", "Add mine"]
    of_a, of_b, of_c, _, mine = commits(project, f"{head}..{commit}")
    assert project.git("diff", "-U0", head, of_a).count("\n+a") == 2
    assert project.git("diff", "-U0", of_a, of_b).endswith("\n-user\n+b and user")
    assert project.git("diff", "-U0", of_b, of_c).endswith("\n-20\n+c")
    assert project.git("log", "-1", "--format=%an: %B", mine) == "Other: Add mine\n\nFor my reasons."
    assert project.git("log", "-1", "--format=%B", of_a).endswith("\nSigned-off-by: Una User <una@example.com>")
    assert tree(project, commit) == tree(project, done.json["branch"])


@pytest.mark.parametrize(
    ("first", "second", "new_commits"),
    [({"history": "tasks"}, {"history": "tasks"}, 1), ({"signoff": True}, {"signoff": True}, 2)],
    ids=["tasks", "merge"],
)
def test_a_later_delivery_adds_only_what_is_new_and_a_sync_does_not_conflict_with_the_earlier(
    project, model, first, second, new_commits
):
    name_the_user(project)
    model.script("a", write("a", "one\n"), "Done.")
    session = project.batch({"a": {"prompt": "a"}, "b": "echo b > b"}).json["session"]
    offered = deliver(project, session, **first)
    assert hand_over(project, session, **first) == offered
    assert len(project.events(session, "delivery_made")) == 1
    assert deliver(project, session, history="single") == offered

    follow_up(project, model, "a", "echo two > a")
    again = hand_over(project, session, **second)
    assert len(commits(project, f"{offered}..{again}")) == new_commits

    follow_up(project, model, "a", "echo three > a")
    head = project.commit({"b": "the user's\n"})
    last = hand_over(project, session)
    assert project.show(last, "a") == "three"
    assert project.show(last, "b") == "the user's"
    assert project.git("log", "--format=%H", f"{head}..{last}", "--", "b") == ""
    assert len(project.git("log", "--no-merges", "--format=%H", last, "--", "a").split()) == 3
    assert not model.seen("The user's branch has moved")
