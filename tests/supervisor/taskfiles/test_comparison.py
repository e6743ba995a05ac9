"""Comparing a task file with a session, in memory."""

import random

import pytest

from ramet.supervisor.errors import BadInput
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import apply, begin
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.rules import IllegalTransition
from ramet.supervisor.log.states import State
from ramet.supervisor.settings.schema import Settings, TaskSpec
from ramet.supervisor.taskfiles.comparison import STARTS_AFRESH, Fate, compare, require_free_ids
from ramet.supervisor.taskfiles.workflow import expand_with_groups
from ramet.supervisor.taskfiles.written import parse_task
from support.records import first_record


def file_of(*tables, folder=None):
    folders = (folder,) if folder else ()
    return expand_with_groups([parse_task(table, "tasks.toml", folders) for table in tables], list)


def session_of(file, **endings):
    session = begin(Entry(1, 0.0, first_record(tasks=tuple(e.TaskAdded(spec) for spec in file.specs))))
    for name, state in endings.items():
        record(session, e.TaskEnded(name, state))
    return session


def record(session, event):
    apply(session, Entry(2, 1.0, event))


def revise(session, specs=(), removed=()):
    revision = e.Revision(e.TaskSource(None, "."), tuple(e.TaskAdded(spec) for spec in specs), tuple(removed))
    record(session, e.SessionResumed(Settings(), revision=revision))


def task(name, command="true", **more):
    return {"id": name, "command": command, **more}


@pytest.mark.parametrize(
    ("state", "if_same", "if_changed", "if_gone"),
    [
        (None, Fate.UNFINISHED, Fate.CHANGED, Fate.REMOVED),
        (State.MERGED, Fate.LANDED, Fate.LANDED_CHANGED, Fate.REMOVED_LANDED),
        (State.UNCHANGED, Fate.LANDED, Fate.LANDED_CHANGED, Fate.REMOVED_LANDED),
        (State.FAILED, Fate.NOT_LANDED, Fate.CHANGED, Fate.REMOVED),
        (State.CANCELLED, Fate.NOT_LANDED, Fate.CHANGED, Fate.REMOVED),
        (State.DISCARDED, Fate.DISCARDED, Fate.CHANGED, None),
    ],
)
def test_the_fate_of_a_task_follows_from_its_state_and_its_text(state, if_same, if_changed, if_gone):
    session = session_of(file_of(task("a")), **({"a": state} if state else {}))
    assert compare(session, file_of(task("a"))).fates["a"] is if_same
    assert compare(session, file_of(task("a", "false"))).fates["a"] is if_changed
    assert compare(session, file_of(task("b"))).fates.get("a") is if_gone


def test_a_skipped_task_runs_only_once_all_of_its_needs_can_land():
    waiting = [task("last", needs=["both"]), task("both", needs=["a", "b"])]
    endings = {"a": State.FAILED, "b": State.FAILED, "both": State.SKIPPED, "last": State.SKIPPED}
    session = session_of(file_of(*waiting, task("a"), task("b")), **endings)
    assert compare(session, file_of(*waiting, task("a", "new"), task("b"))).having(*STARTS_AFRESH) == ["a"]
    mended = compare(session, file_of(*waiting, task("a", "new"), task("b", "new")))
    assert mended.having(Fate.UNBLOCKED) == ["last", "both"]
    without_need = compare(session, file_of(waiting[0], task("both", needs=["a"]), task("a", "new")))
    assert without_need.having(*STARTS_AFRESH) == ["last", "both", "a"]


def test_a_removed_task_that_comes_back_is_new():
    session = session_of(file_of(task("a")), a=State.FAILED)
    revise(session, removed=["a"])
    assert session.tasks["a"].ok
    assert compare(session, file_of(task("a"))).fates == {"a": Fate.NEW}


def test_a_task_that_is_not_the_files_is_neither_removed_nor_replaced():
    session = session_of(file_of(task("a")))
    spawned = TaskSpec(id="spawned", command="true")
    record(session, e.TaskAdded(spawned))
    assert compare(session, file_of(task("a"))).fates == {"a": Fate.UNFINISHED}
    with pytest.raises(BadInput, match="another id"):
        require_free_ids(session, compare(session, file_of(task("spawned"))))
    with pytest.raises(IllegalTransition):
        revise(session, [spawned])


def test_the_log_refuses_to_replace_a_task_that_has_landed():
    file = file_of(task("a"))
    with pytest.raises(IllegalTransition):
        revise(session_of(file, a=State.MERGED), file.specs)


def test_a_table_with_another_id_is_new_although_its_items_are_the_same():
    session = session_of(file_of(task("old", for_each=["x"])), **{"old:x": State.MERGED})
    fates = compare(session, file_of(task("new", for_each=["x"]))).fates
    assert fates == {"new:x": Fate.NEW, "old:x": Fate.REMOVED_LANDED}


@pytest.mark.parametrize("naming", [{}, {"id": "fix"}, {"id": "fix-{item.file}"}])
@pytest.mark.parametrize("seed", range(5))
def test_ids_stay_with_their_rows_while_rows_and_text_change(tmp_path, naming, seed):
    rng = random.Random(seed)
    rows = [f"{file},{line}" for file in "ab" for line in range(4)]
    prompts = ["Fix {item.file} at {item.line}", "Mend line {item.line} of {item.file}"]

    def version(chosen):
        (tmp_path / "rows.csv").write_text("\n".join(["file,line", *chosen]))
        return file_of({"for_each": {"file": "rows.csv"}, "prompt": rng.choice(prompts), **naming}, folder=tmp_path)

    rng.shuffle(rows)
    session = session_of(version(rows[:3]))
    for size in (5, 8, 4):
        before = {str(known.spec.item): name for name, known in session.tasks.items()}
        comparison = compare(session, version(rng.sample(rows[:size], size)))
        assert len({spec.id for spec in comparison.specs}) == size
        for spec in comparison.specs:
            assert before.get(str(spec.item)) == (spec.id if spec.id in session.tasks else None)
        revise(session, [spec for spec in comparison.specs if comparison.fates[spec.id] in STARTS_AFRESH])
