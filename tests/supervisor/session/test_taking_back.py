"""Undoing and rewinding the lead's turns, in real sessions."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import support
from ramet.supervisor.client.turns import take_back
from ramet.supervisor.control import protocol as p
from ramet.supervisor.control.client import call
from ramet.supervisor.errors import RametError
from ramet.supervisor.log.states import State
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.transcript import ThreadOpened
from ramet.supervisor.views.replay import replay
from ramet.supervisor.views.turns import headline
from support.crashes import assert_nothing_runs
from support.leads import Chatting, Replies, rewind_request, undo_request
from support.project import until
from support.standin import WAIT, shell, spawn

pytestmark = [pytest.mark.slow, pytest.mark.linux]
LOOK = shell("echo FILES: $(ls) END")


@pytest.fixture
def chat(project, model, monkeypatch):
    """A function that begins an interactive session with these flags."""
    begun = []

    def begin(standin=model, **flags):
        project.state.joinpath("sessions").mkdir(parents=True, exist_ok=True)
        for name in os.environ.keys() - project.env.keys():
            monkeypatch.delenv(name)
        for name, value in project.env.items():
            monkeypatch.setenv(name, value)
        begun.append(Chatting(project, standin, **flags))
        return begun[-1]

    yield begin
    for talk in begun:
        talk.close()


def what_is_said(talk, request):
    """Carry out the request, and return the line in the lead's chat with the details that follow it."""
    details = take_back(talk.folder, request)
    return f"{headline(talk.state, talk.state.take_backs[-1])}\n{details}"


def undo(talk):
    return what_is_said(talk, undo_request(talk.state))


def rewind(talk, number):
    return what_is_said(talk, rewind_request(talk.state, number))


def kept_changes(project, said):
    """Return the files that the commit changes whose ref the message names."""
    ref = next(word for word in said.split() if word.startswith("refs/"))
    return set(project.git("diff", "--name-only", f"{ref}^", ref).split())


def plan_of(*names):
    tables = "".join(f"[[task]]\nid = '{name}'\ncommand = 'true'\n" for name in names)
    return f"```toml\n{tables}```"


def files_of_lead(talk):
    """Have the lead list its files in a turn of its own."""
    talk.turn("Look", LOOK)
    listed = talk.replies.requests[-1].news.partition("FILES:")[2].partition("END")[0]
    return set(listed.split()) - {"README.md"}


def test_undo_takes_back_turn_after_turn_with_their_children_and_leaves_other_work(project, model, chat):
    model.script("kid", shell("echo kid >> notes; touch kid"), "Made.")
    model.script("second kid", shell("touch second"), "Made.")
    talk = chat(check="true", history="tasks")
    talk.turn("One", shell("echo one > notes"))
    talk.turn("Two", shell("echo two >> notes"), spawn("kid"), WAIT, shell("touch after"))
    talk.spawn("mine", "touch mine")
    talk.turn("Only a question")
    assert project.ramet("apply").code == 0
    checkout = project.fingerprint()

    said = undo(talk)
    assert said.startswith('Undid "Two".')
    assert 'The work of "kid" went too.' in said
    assert "You have applied the work" in said
    assert talk.files == {"notes", "mine"}
    assert project.show(talk.state.start.branch, "notes") == "one"
    assert talk.state.tasks["kid"].state is State.DISCARDED
    assert project.fingerprint() == checkout
    project.git("gc", "--prune=now", "-q")
    assert kept_changes(project, said) == {"notes", "kid", "after"}

    talk.turn("Three", spawn("second", "second kid"), WAIT)
    assert (
        'undone all that you did from their message "Two" on, with the work of your children "kid"' in talk.replies.seen
    )
    assert talk.files == {"notes", "mine", "second"}
    assert project.ramet("apply").code == 0
    assert project.files("HEAD") == {"notes", "mine", "second"}
    assert project.show("HEAD", "notes") == "one"

    assert undo(talk).startswith('Undid "Three".')
    talk.close()
    assert undo(talk).startswith('Undid "One".')
    assert talk.files == {"mine"}
    with pytest.raises(RametError, match="nothing to undo"):
        undo(talk)
    assert talk.state.ok
    assert project.ramet("diff").out.count("diff --git") == 1
    assert files_of_lead(talk) == {"mine"}
    assert replay(talk.folder).difference is None


def test_rewind_returns_conversation_and_files_even_past_a_compaction_and_to_the_beginning(project, model, chat):
    model.script("kid", shell("touch kid"), "Made.")
    model.script("other kid", shell("touch other"), "Made.")
    talk = chat(check="true")
    talk.turn("First words", shell("touch one"))
    talk.turn("Second words", spawn("kid"), WAIT)
    call(talk.folder, p.Compact("lead"))
    talk.turn("Third words", "Notes on it all.", shell("touch three"))
    assert "was compacted" in talk.replies.seen

    said = rewind(talk, 2)
    assert talk.files == {"one"}
    assert kept_changes(project, said) == {"kid", "three"}
    # This call is at the very place in the conversation at which the rewound one was.
    talk.turn("Other words", spawn("other", "other kid"), WAIT)
    assert talk.files == {"one", "other"}
    assert "First words" in talk.replies.seen
    for gone in ("Second words", "Third words", '"kid"', "compacted", "nearly full"):
        assert gone not in talk.replies.seen
    call(talk.folder, p.Compact("lead"))
    talk.turn("More words", "New notes.")
    assert "Other words" in talk.replies.seen
    assert "Second words" not in talk.replies.seen

    rewind(talk, 1)
    talk.turn("A new start", shell("touch new"))
    assert talk.replies.requests[-1].objective.startswith("A new start")
    assert talk.replies.seen.count("A new start") == 1
    assert " words" not in talk.replies.seen
    assert talk.files == {"new"}
    assert replay(talk.folder).difference is None


def test_a_turn_under_way_is_stopped_and_nothing_of_it_comes_back(project, model, chat):
    model.script("quick", shell("touch quick"), "Made.")
    model.script("slow", shell("touch slow; hold slow"), "Made.")
    model.script("later", shell("touch later"), "Made.")
    talk = chat()
    talk.begin("Go", shell("touch own"), spawn("quick"), spawn("slow"), shell("touch late; hold lead"))
    until(lambda: "quick" in talk.state.tasks and talk.state.tasks["quick"].ending)
    until(lambda: talk.has_written("lead", "late") and talk.has_written("slow", "slow"))

    said = undo(talk)
    assert kept_changes(project, said) == {"own", "late", "quick"}
    assert 'gives the unmerged files of "slow".' in said
    assert project.files(talk.state.attempt_ref(talk.state.tasks["slow"].attempt)) >= {"slow"}
    assert {task.state for task in talk.state.lead.children} == {State.DISCARDED}
    assert talk.state.lead.state is State.UNCHANGED
    assert "touch own" in project.ramet("logs", "lead").out
    assert project.ramet("ps", "--json").states["lead"] == "idle"
    talk.turn("Again", spawn("later"), WAIT)
    assert talk.files == {"later"}
    assert talk.state.ok

    # The ids of children that were taken back stay in use, and a plan that waits goes with its turn.
    talk.begin("/plan More", plan_of("quick", "new", "slow"), plan_of("new"))
    until(lambda: talk.state.lead.state is State.REVIEW)
    assert "choose others: quick, slow." in talk.replies.requests[-1].news
    undo(talk)
    assert not any(approval.waiting for approval in talk.state.lead.approvals)
    talk.turn("Just do it", shell("touch unplanned"))
    assert talk.files == {"later", "unplanned"}


def test_an_undo_that_other_work_or_the_check_forbids_changes_nothing(project, chat):
    talk = chat(check="hold check; test ! -e needy -o -e base", repairs=0)
    project.release("check")
    talk.turn("One", shell("echo one > base"))
    talk.spawn("editor", "echo edited > base")
    with pytest.raises(RametError, match=r'"editor" builds on those changes, in base.\n.*: /drop editor'):
        undo(talk)
    assert project.ramet("drop", "editor").code == 0
    talk.spawn("needy", "touch needy")
    with pytest.raises(RametError, match=r'check fails. The work of "needy" has landed since'):
        rewind(talk, 1)
    assert talk.files == {"base", "needy"}
    assert not talk.state.turns[0].rewound
    assert project.ramet("drop", "needy").code == 0

    # The user's own commit stays, and a message that is sent during the check waits for its outcome.
    project.commit({"users": "mine\n"})
    assert project.ramet("sync").code == 0
    (project.bin / "released-check").unlink()
    stale = rewind_request(talk.state, 1)
    (choice,) = call(talk.folder, stale)
    with pytest.raises(RametError, match="still being checked"):
        call(talk.folder, stale)
    until(lambda: any(check.running for check in talk.state.checks.values()))
    talk.begin("Sent meanwhile", shell("touch meanwhile"))
    project.release("check")
    until(lambda: talk.state.choices[choice].taken_back)
    talk.finish()
    assert talk.files == {"users", "meanwhile"}
    assert talk.replies.requests[-1].objective.startswith("Sent meanwhile")
    with pytest.raises(RametError, match="has moved on"):
        call(talk.folder, stale)


def test_undoing_the_turn_that_mended_refused_work_gives_the_lead_that_work_back(chat):
    talk = chat(check="test ! -e draft -o -e mended", repairs=0)
    talk.turn("Draft it", shell("touch draft"))
    assert talk.state.lead.state is State.REJECTED
    talk.turn("Mend it", shell("touch mended"))
    assert talk.files == {"draft", "mended"}
    undo(talk)
    assert talk.files == set()
    assert not talk.state.ok
    assert files_of_lead(talk) == {"draft"}
    assert undo(talk).startswith('Undid "Draft it".')
    assert files_of_lead(talk) == set()
    assert talk.state.ok


def test_another_vendors_agent_gets_a_new_thread_without_the_rewound_turns(project, vendors, chat):
    shutil.copy(Path(support.__file__).with_name("acp_agent.py"), project.bin)
    (project.home / ".config/ramet").mkdir(parents=True)
    (project.home / ".config/ramet/config.toml").write_text(
        f'agent = "mine"\n[agents.mine]\ncommand = "python3"\nargs = ["{project.bin}/acp_agent.py"]\napi = "anthropic"'
    )
    for name in ("RAMET_MODEL", "RAMET_BASE_URL"):
        del project.env[name]
    talk = chat(standin=vendors)
    talk.turn("First words", shell("touch one"))
    talk.turn("Second words", shell("touch two"))
    rewind(talk, 2)
    talk.turn("Other words", shell("touch other"))
    assert talk.files == {"one", "other"}
    assert "First words" in talk.replies.seen
    assert "Second words" not in talk.replies.seen
    # This agent cannot load a thread, so each try to go on with one shows as a thread that was lost.
    steps = [talk.folder.transcript_reader(attempt).intact_entries() for attempt in talk.state.lead.attempts]
    has_tried_old_thread = [any(entry.event == ThreadOpened(None) for entry in entries) for entries in steps]
    assert has_tried_old_thread == [False, True, False]


def test_a_rewind_survives_a_kill_before_and_after_each_of_its_records(project, model):
    replies = Replies(model)
    replies.then(shell("hold lead; touch kept"))
    first = project.start("run", "Keep this", "--check", "true", "--json")
    first.reach("lead", "running")
    folder = SessionFolder(project.folder(first.session))
    branch = folder.read().start.branch
    # This task keeps each supervisor running until it has been asked.
    call(folder, p.Spawn({"id": "holder", "command": "hold holder"}))
    project.release("lead")
    until(lambda: folder.read().task("lead").ending, "the lead to end")
    first.process.kill()
    first.finish()

    def die_in_rewind(moment):
        running = project.start("resume", "--json", die_at=moment)
        until(lambda: folder.is_live() and running.session)
        with suppress(RametError, OSError):
            call(folder, rewind_request(folder.read(), 2))
        assert running.finish().code < 0

    def add_turn(name):
        replies.then(shell(f"touch {name}"))
        project.ramet("send", "--reopen", "lead", f"Make {name}")
        assert project.files(branch) == {"kept", name}

    add_turn("extra")
    for moment in [("take_back_asked", "before"), ("take_back_asked", "after"), ("turns_taken_back", "before")]:
        die_in_rewind(moment)
        assert not folder.read().take_backs
        assert project.files(branch) == {"kept", "extra"}
    too_late = [("turns_taken_back", "after"), ("branch_moved", "before"), ("choice_passed", "before")]
    for number, moment in enumerate(too_late):
        die_in_rewind(moment)
        add_turn(f"after-{number}")
        assert replies.seen.count("Make ") == 1

    project.git("update-ref", "-d", folder.read().undone_ref(folder.read().take_backs[0].choice))
    project.release("holder")
    resumed = project.ramet("resume", "--json")
    assert resumed.code == 0, resumed
    assert len(project.git("for-each-ref", folder.read().undone_refs).splitlines()) == len(too_late)
    assert_nothing_runs(project)
    assert replay(folder).difference is None
