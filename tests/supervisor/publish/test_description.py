"""Titles and bodies, for sessions that are folded in memory."""

from ramet.supervisor.delivery.contents import Contents
from ramet.supervisor.delivery.pieces import Piece
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import fold
from ramet.supervisor.log.records import Entry
from ramet.supervisor.log.states import State
from ramet.supervisor.publish.description import title_and_body
from ramet.supervisor.settings.schema import Settings, TaskSpec
from support.records import first_record


def described(project, *, merged, failed=0, check="pytest", subject="Mend module {}", events=lambda _: []):
    repo = Repository(project.root)
    base = repo.resolve("HEAD")
    commit = project.commit({"changed.py": ""})
    tasks = tuple(e.TaskAdded(TaskSpec(id=f"t{n}", prompt=f"Do {n}")) for n in range(1, merged + failed + 1))
    log = [first_record(tasks=tasks, base=base, settings=Settings(check=check))]
    for n in range(1, merged + failed + 1):
        log.append(e.AttemptStarted(n, f"t{n}", base, base))
        if n > merged:
            log += [e.AttemptMoved(n, State.FAILED, f"broke {n}"), e.TaskEnded(f"t{n}", State.FAILED, f"broke {n}")]
            continue
        log += [
            e.ChangeDescribed(n, subject.format(n), f"Reason {n}. " * 100, f"Look at {n}. " * 100),
            e.WorkSaved(n, commit),
            e.AttemptMoved(n, State.MERGING, result=f"Done. You must restart service {n}."),
        ]
    log.append(e.LineMoved(e.ROOT, None, commit, True, tuple(range(1, merged + 1))))
    for n in range(1, merged + 1):
        log += [e.AttemptMoved(n, State.MERGED), e.TaskEnded(f"t{n}", State.MERGED)]
    log += events(repo.tree(commit))
    session = fold(Entry(seq=seq, time=0.0, event=event) for seq, event in enumerate(log, 1))
    landed = list(session.attempts.values())[:merged]
    pieces = tuple(Piece(attempt=attempt, base=base, work=commit, before=base, after=commit) for attempt in landed)
    return title_and_body(repo, session, Contents(onto=base, commit=commit, pieces=pieces), is_whole=True)


def test_a_thousand_tasks_fit_on_two_screens(project):
    title, body = described(project, merged=900, failed=100)
    assert len(title) <= 72
    assert sum(len(line) // 120 + 1 for line in body.splitlines()) <= 80
    assert "And the work of 890 more tasks" in body
    assert "900 merged, 100 failed" in body
    assert "Reported by 896 more tasks" in body


def test_a_pass_with_known_failures_is_never_called_simply_a_pass(project):
    def events(tree):
        return [
            e.CheckStarted(1, "pytest", "c", tree, skipped=("test_old", "test_older")),
            e.CheckFinished(1, True, ""),
            e.FlakyTestsFound(("test_moody",)),
        ]

    _, body = described(project, merged=1, events=events)
    assert "apart from 2 known failures that the base has too: `test_old`, `test_older`." in body
    assert "on one tree: `test_moody`" in body


def test_a_pass_on_other_files_is_not_claimed(project):
    events = [e.CheckStarted(1, "pytest", "c", "another tree"), e.CheckFinished(1, True, "")]
    _, body = described(project, merged=1, events=lambda _: events)
    assert "no pass of it on these very files is on record" in body


def test_an_agents_title_closes_nothing_and_a_missing_check_is_said(project):
    title, body = described(project, merged=1, check=None, subject="Fix #{} for @ada")
    assert title == "Fix # 1 for @ ada"
    assert "No check was configured" in body
