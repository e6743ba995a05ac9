"""The scout and the reviewer."""

import pytest

from ramet.supervisor.control import client, protocol
from ramet.supervisor.log.store import SessionFolder
from support.project import WRITE_DENIED, until
from support.standin import WAIT, Refuse, Reply, call, calls, shell, spawn, verdict, write

SCOUT, REVIEWER = "You are the scout", "You are the reviewer"
WORK = {"a": {"prompt": "Work"}}
MODULES = {f"src/m{n}.py": "".join(f"def f{n}_{line}(): return {line}\n" for line in range(300)) for n in range(6)}
READ_ALL = calls(*(call("read_file", path=path) for path in MODULES))


def ask(question="How are modules laid out?"):
    return call("ask_scout", question=question)


@pytest.fixture(autouse=True)
def by_default(empty):
    del empty.env["RAMET_OBSERVERS"]


@pytest.mark.slow
def test_the_scout_saves_a_fan_out_most_of_its_reads_and_tokens(project, model):
    """`pytest -s` prints the figures of docs/agent.md. The stand-in counts four bytes as a token."""

    def counted(step):
        return lambda request: Reply(
            **vars(step(request) if callable(step) else step) | {"tokens": len(request.raw) // 4}
        )

    project.commit(MODULES)
    model.script(SCOUT, counted(READ_ALL), counted(Reply("src/m0.py to src/m5.py each define fN_0 to fN_299.")))
    model.script(REVIEWER, counted(Reply("APPROVE")))
    figures = {}
    for mode, explore in (("off", READ_ALL), ("on", ask())):
        edit = counted(lambda request: write(request.objective.split()[1], "done"))
        model.script("Work", counted(explore), edit, counted(Reply("Done.")))
        done = project.batch({f"t{n}": {"prompt": f"Work f{n}"} for n in range(20)}, "--observers", mode)
        assert done.code == 0, done
        logs = project.folder(done.json["session"]).glob("agents/*/transcript.jsonl")
        reads = sum(
            line.count('"read_file"')
            for log in logs
            for line in log.read_text().splitlines()
            if '"model_replied"' in line
        )
        figures[mode] = reads, done.json["usage"]["input_tokens"]
    print(figures)
    assert figures["off"][0] == 120
    assert figures["on"][0] == 6
    assert len(model.seen(SCOUT)) == 2
    assert figures["on"][1] < figures["off"][1] / 2


def test_children_start_with_the_scouts_answers_and_hear_which_files_have_changed(project, model):
    project.commit({"kept.py": "", "changed.py": ""})
    model.script("Lead", calls(ask("One?"), ask("Two?"), write("changed.py", "x"), spawn("kid"), WAIT), "Done.")
    model.script(SCOUT, "It is in kept.py.", "It is in changed.py.", "It has moved.")
    model.script("kid", calls(ask("one"), ask("Two?")), "Done.")
    model.script(REVIEWER, "APPROVE")
    done = project.ramet("run", "Lead", "--json")
    first, second = model.seen("kid")
    assert "It is in kept.py." in first.objective
    assert "It is in changed.py.\n[Changed since this answer: changed.py." in first.objective
    assert first.objective.count("Changed since") == 1
    assert second.news == "It is in kept.py.\nIt has moved."
    assert "differ from when you last looked: changed.py" in model.seen(SCOUT)[-1].news
    assert done.code == 0
    assert set(done.tasks) == {"lead", "kid"}
    assert {row["id"]: row["questions"] for row in done.json["observers"]} == {"@scout": 3, "@reviewer": 1}
    assert done.json["usage"]["input_tokens"] == 100 * len(model.requests)
    assert "It has moved." in project.ramet("logs", "scout").out
    assert "3 answers" in project.ramet("ps").out
    assert project.ramet("replay", "--json").json["identical"] == len(model.requests)
    assert "It has moved." in project.ramet("export").out


@pytest.mark.slow
@pytest.mark.any_worktree
def test_the_leads_answers_reach_a_grandchild_before_others_and_a_late_one_follows(project, model):
    long_answer = "a" * 9000 + " the middle " + "z" * 9000

    def answer(request):
        question = request.news.partition("An agent asks: ")[2].split()[0]
        return {"Early?": long_answer, "Late?": "A late answer."}.get(question, "filler " * 1500)

    def after_the_grandchild_began(_):
        until(lambda: model.seen("grandchild"))
        return calls(ask("Late?"), call("subagent_status"))

    def release(_):
        project.release("grandchild")
        return WAIT

    model.script(SCOUT, answer)
    model.script(
        "Lead", calls(ask("Early?"), spawn("kid"), spawn("other")), after_the_grandchild_began, release, "Done."
    )
    model.script("other", calls(ask("One?"), ask("Two?"), ask("Three?"), shell("true")), "Done.")
    model.script(
        "kid",
        lambda _: until(lambda: len(model.seen("other")) == 2) and calls(spawn("grandchild"), WAIT),
        "Done.",
    )
    model.script("grandchild", shell("hold grandchild"), shell("true"), "Done.")
    done = project.ramet("run", "Lead", "--json")
    assert done.code == 0, done
    first, second, third = model.seen("grandchild")
    assert long_answer in first.objective
    assert "Q: Three?" in first.objective
    assert first.objective.endswith("ask_scout gives them:\n- One?")
    assert "A: A late answer." in second.news
    assert "Early?" not in second.news
    assert "late answer" not in third.news


@pytest.mark.any_worktree
def test_the_scouts_answers_reach_children_in_a_plain_folder(empty, model):
    model.script("Lead", calls(ask(), spawn("kid"), WAIT), "Done.")
    model.script(SCOUT, "It is in kept.py.")
    model.script("kid", shell("true"), "Done.")
    assert empty.ramet("run", "Lead", "--json").code == 0
    assert "It is in kept.py." in model.seen("kid")[0].objective


def test_an_observer_can_change_nothing(project, model):
    (project.top / "open").mkdir()
    model.script("Work", ask(), "Done.")
    attempts = shell(f"touch new; echo x >> README.md; touch {project.top}/open/f; cat README.md")
    model.script(SCOUT, calls(attempts, write("new", ""), spawn("kid")), "Nothing.")
    done = project.batch(WORK, "--observers=on", writable=[str(project.top / "open")])
    news = model.seen(SCOUT)[1].news
    assert news.count(WRITE_DENIED) >= 2
    assert news.count("You have no tool") == 2
    assert "hello" in news
    assert done.states == {"a": "unchanged"}
    assert [*(project.top / "open").iterdir()] == []


def test_the_reviewer_has_no_worktree_until_it_needs_a_file(project, model):
    worktrees = []

    def counting(step):
        def count_and_answer(_):
            worktrees.append(project.git("worktree", "list").count("(detached HEAD)"))
            return step

        return count_and_answer

    model.script("Work", write("f", "draft\n"), "Done.")
    model.script(REVIEWER, counting(call("read_file", path="f")), counting(verdict(True, "")))
    assert project.batch(WORK, "--observers=on").states == {"a": "merged"}
    assert worktrees == [0, 1]
    assert "draft" in model.seen(REVIEWER)[1].news


def test_the_reviewer_sends_work_back_once_with_its_reasons(project, model):
    model.script("Work", write("f", "draft\n"), "Done.", write("f", "final\n"), "Mended.")
    model.script(REVIEWER, shell("cat f"), verdict(False, "f:1 is only a draft."))
    done = project.batch(WORK, "--observers=on")
    assert done.code == 0
    assert project.show(done.json["branch"], "f") == "final"
    first, second = model.seen(REVIEWER)
    assert "+draft" in first.news
    assert "# The objective\nWork" in first.news
    assert second.news == "draft\n"
    assert "f:1 is only a draft." in model.seen("Work")[2].news


@pytest.mark.slow
@pytest.mark.any_worktree
def test_a_repair_that_merges_an_unrelated_history_is_reviewed(project, model):
    library = "git commit-tree -m Library $(printf '100644 blob %s\\tlib\\n' $(git hash-object -w f) | git mktree)"
    merge = shell(f"git merge --no-edit --allow-unrelated-histories $({library})")
    model.script("Work", write("f", "text\n"), "Done.", merge, "Mended.")
    model.script(REVIEWER, verdict(True))
    done = project.batch(WORK, "--observers=on", check="test ! -e f -o -e lib")
    assert done.states == {"a": "merged"}, done
    assert model.seen(REVIEWER)[-1].news.count("+++ b/lib") == 1


def test_a_scout_that_fails_stops_nothing(project, model):
    model.script("Work", ask(), write("f", ""), "Done.")
    model.script(SCOUT, Refuse(400))
    model.script(REVIEWER, verdict(True))
    done = project.batch(WORK, "--observers=on")
    assert done.code == 0
    assert done.states == {"a": "merged"}
    assert "Look for yourself" in model.seen("Work")[1].news


def test_they_are_off_for_batch_and_cost_nothing_until_asked(project, model):
    model.script("Work", write("f", ""), "Done.")
    model.script("Lead", "Nothing to do.")
    assert "observers" not in project.batch(WORK).json | project.ramet("run", "Lead", "--json").json
    assert project.ramet("run", "Work", "--observers=off").code == 0
    assert ["ask_scout" in request.tools for request in model.requests] == [False, False, True, True, False, False]


def test_without_an_agent_they_are_off_with_a_notice(project):
    done = project.batch({"a": "touch a"}, "--observers=on")
    assert done.code == 0
    assert "The observers are off" in done.err


def test_a_review_that_a_kill_cut_short_goes_on_where_it_was(project, model):
    model.script("Work", write("f", ""), "Done.")
    model.script(REVIEWER, shell("hold review"), "APPROVE")
    running = project.start_batch(WORK, "--observers=on")
    until(lambda: '"tool_started"' in project.ramet("logs", "reviewer", "--json").out)
    running.process.kill()
    running.finish()
    done = project.ramet("resume", "--json")
    assert done.states == {"a": "merged"}
    assert len(model.requests) == 4
    assert done.json["observers"][0]["questions"] == 1
    assert "ramet-" not in project.git("worktree", "list")


def test_cancelling_the_asker_ends_the_observers_work_for_it(project, model):
    model.script("Work", ask())
    model.script(SCOUT, shell("hold scout"))
    running = project.start_batch(WORK, "--observers=on")
    until(lambda: model.seen(SCOUT))
    assert project.ramet("ps", "--json").tasks["a"]["waiting_on"] == "the scout"
    project.ramet("cancel", "a")
    assert running.finish().code == 0


def test_they_come_on_when_a_session_that_began_without_a_model_is_given_one(project, model):
    name = project.env.pop("RAMET_MODEL")
    model.script("Work", write("f", ""), "Done.")
    model.script(REVIEWER, "APPROVE")
    running = project.start_batch({"open": "hold open"}, "--observers=on")
    running.prints("holding open")
    client.call(SessionFolder(project.folder(running.session)), protocol.Change({"model": name}))
    assert project.ramet("spawn", "--id", "a", "Work").code == 0
    running.reach("a", "merged")
    project.release("open")
    assert running.finish().code == 0
    assert "ask_scout" in model.seen("Work")[0].tools
    assert len(model.seen(REVIEWER)) == 1
