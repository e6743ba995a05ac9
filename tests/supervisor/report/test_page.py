"""What the page says, what it masks, and what it leaves out."""

import re

import pytest

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.artifacts import Artifact
from ramet.supervisor.log.states import State
from ramet.supervisor.report import contents, page
from ramet.supervisor.report.axis import Axis
from ramet.supervisor.report.room import Budget, Room
from ramet.supervisor.settings.schema import Settings
from support.fleets import FoldedSession
from support.pages import large_session, page_file

TOKEN = "ghp_" + "a1B2" * 9
KEY = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBg\nkqhkiG9w0BAQEF\n-----END PRIVATE KEY-----\n"


@pytest.fixture
def changing(project):
    """Return a function that gives the page of a session whose one task wrote some files."""

    def page_of(files, **options):
        folded = FoldedSession(base=project.git("rev-parse", "HEAD"))
        project.commit(files)
        folded.add("writer", State.REVIEW).attempt.commit = project.git("rev-parse", "HEAD")
        return page_file(folded, project.top, Repository(project.root), **options).read_text()

    return page_of


def test_the_verdict_and_what_needs_a_person_come_first(tmp_path):
    folded = FoldedSession()
    folded.add("fine", State.MERGED)
    broken = folded.add("broken")
    failed = (e.FailedTest("test_sum", "assert 1 == 2"),)
    folded.record(e.CheckStarted(1, "pytest", "tip", "tree", "task", broken.attempt.number))
    folded.record(e.CheckFinished(1, False, "1 failed", failed))
    folded.move(broken, State.REJECTED, "its check fails", failed_tests=("test_sum",))
    folded.record(e.SessionStopped(1))
    folded.session.usage = broken.attempt.usage = e.Usage(1000, 50, cost_usd=1.5)

    text = page_file(folded, tmp_path).read_text().partition("<body>")[2]
    in_order = [
        *("Incomplete:", "Needs you (1)", "It fails 1 test:\ntest_sum", "ramet resume --retry --session s"),
        *("Check 1: failed", "on broken (its own check)", "about $1.50"),
        *("<summary>broken<", "assert 1 == 2", "<summary>fine<"),
    ]
    places = [text.index(words) for words in in_order]
    assert places == sorted(places)


@pytest.mark.parametrize(("live", "word", "needs"), [(True, "Running", False), (False, "Crashed", True)])
def test_a_session_without_a_last_record_is_running_or_has_crashed(tmp_path, live, word, needs):
    folded = FoldedSession()
    folded.add("busy")
    text = page_file(folded, tmp_path, live=live).read_text()
    assert f"<title>{word}: " in text
    assert ("Unfinished:" in text) is needs


def test_secrets_are_masked_everywhere_before_a_text_is_shortened(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "sesame<&>opens-it")
    folded = FoldedSession(title="x " * 45 + TOKEN, settings=Settings(env={"DB_PASSWORD": "hunter2hunter2"}))
    coloured = f"{TOKEN[:6]}\x1b[0m{TOKEN[6:]}"
    task = folded.add(TOKEN, State.REJECTED, "y " * 72 + TOKEN, failed_tests=(f"test[{TOKEN}]",))
    task.attempt.result = f"sesame<&>opens-it hunter2hunter2 {coloured}\n{KEY}"
    text = page_file(folded, tmp_path).read_text()
    assert re.findall("ghp_|a1B2|sesame|hunter2|MIIE", text) == []
    assert "[redacted] [redacted] [redacted]" in text


def test_no_start_of_a_secret_is_left_where_a_view_shortens_a_text(tmp_path):
    folded = FoldedSession()
    base = folded.session.start.base
    asker = folded.add("asker").attempt.number
    question = "q " * 141 + "ghp_" + "q1Q2" * 9
    option = "o " * 141 + "ghp_" + "o1O2" * 9
    folded.record(e.QuestionAsked(1, asker, "call", "user", question, (option,)))
    folded.record(e.LineMoved(e.ROOT, base, base, True, known_failures=("k " * 91 + "ghp_" + "k1K2" * 9,)))
    folded.session.flaky.append("f " * 91 + "ghp_" + "f1F2" * 9)
    folded.session.goal = e.Goal("g " * 141 + TOKEN, "true")
    folded.session.audit = e.GoalAudited(asker, base, False, KEY + "more\n" * 28)
    text = page_file(folded, tmp_path).read_text()
    assert re.findall("ghp_|kqhk", text) == []
    for letter in "okfg":
        assert f"{letter} [redacted]" in text


def test_a_tasks_artifacts_are_listed_with_those_that_were_left_out(tmp_path):
    folded = FoldedSession(settings=Settings(artifacts_dir="out"))
    files = (Artifact("dist/<a>.whl", 2048), *(Artifact(f"{number}.log", 0) for number in range(102)))
    task = folded.add("build", State.UNCHANGED)
    task.attempt.artifacts = e.ArtifactsKept(1, files, left_out=("latest is a link",), left_out_count=3)
    text = page_file(folded, tmp_path).read_text()
    assert "103 files (2 KiB), for the folder out" in text
    assert ">dist/&lt;a&gt;.whl (2 KiB)\n" in text
    assert "98.log (0 B)\nand 3 more files<" in text
    assert ">latest is a link\nand 2 more files<" in text


@pytest.mark.parametrize(
    ("url", "links"),
    [
        ("https://example.com/o/r/pull/7", ["https://example.com/o/r/pull/7"]),
        ('https://example.com/"><b>', ["https://example.com/&#34;&gt;&lt;b&gt;"]),
        ("javascript:alert(1)", []),
    ],
)
def test_a_pull_request_is_named_and_only_an_https_address_is_a_link(tmp_path, url, links):
    folded = FoldedSession(settings=Settings(pr_each=True))
    folded.add("a", State.QUEUED)
    folded.record(e.PullRequestFound("a", "ramet/a", url))
    text = page_file(folded, tmp_path).read_text()
    assert "Pull request: " in text
    assert re.findall('href="([^#][^"]*)"', text) == links


def test_a_night_between_two_runs_takes_little_of_the_timeline(tmp_path):
    folded = FoldedSession()
    for name, started in (("evening", 0), ("morning", 36_100)):
        attempt = folded.add(name, State.MERGED).attempt
        attempt.started = started
        attempt.stopped = started + 100
    folded.session.updated = 36_200
    text = page_file(folded, tmp_path).read_text()
    assert re.findall(r'class="good" x="(\d+)[.\d]*%" width="(\d+)', text) == [("0", "48"), ("51", "48")]
    assert "Nothing ran for 10h00m" in text
    assert "<span>0s</span><span>52s</span>" in text
    assert "<span>10h03m</span></div>" in text


def test_short_waits_stay_to_scale_and_a_session_without_work_has_an_axis():
    axis = Axis(0, 1000, [(0, 400), (100, 200), (500, 1000)])
    assert axis.gaps == []
    assert axis.place_of(450) == 45
    assert axis.place_of(2000) == 100
    assert Axis(0, 1000, []).time_at(100) == 1000
    assert Axis(5, 5, []).place_of(5) == 0


def test_a_diff_keeps_its_line_numbers_around_a_secret_and_shows_hidden_characters(changing):
    text = changing({"<b>.txt": f"{KEY}after \u202e<i>\n  password swordfish\n##[error]x\n"})
    assert '<ins data-line="5">+after &lt;U+202E&gt;&lt;i&gt;</ins>' in text
    assert "<code>&lt;b&gt;.txt</code>" in text
    assert re.findall(r"MIIE|swordfish|##\[", text) == []


def test_a_large_file_is_only_counted_and_crowds_out_no_small_one(changing):
    text = changing({"a.lock": "line\n" * 20_000, "z.py": "small = 1\n"})
    assert "+20000" in text
    assert "its lines are left out, for size" in text
    assert ">+small = 1</ins>" in text
    assert "left out for 1 task" in text
    assert "ramet diff --session s writer" in text
    assert len(text) < 30_000


def test_diffs_for_which_there_is_no_time_are_said_to_be_missing(changing, monkeypatch):
    monkeypatch.setattr(page, "_SECONDS_FOR_DIFFS_IN_A_HURRY", 0)
    assert "There was no time to read this diff." in changing({"a": "a\n"}, in_a_hurry=True)


def test_a_diff_whose_commit_or_repository_is_gone_costs_only_that_diff(project):
    folded = FoldedSession(base=project.git("rev-parse", "HEAD"))
    folded.add("pruned", State.REVIEW).attempt.commit = "1" * 40
    assert "The diff could not be read" in page_file(folded, project.top, Repository(project.root)).read_text()
    assert "repository is no longer where it was" in page_file(folded, project.top).read_text()


def test_long_reports_share_a_bounded_page_and_each_task_keeps_its_start(tmp_path):
    text = page_file(large_session(200, "The start.\n" + "and so on\n" * 3000), tmp_path).read_text()
    assert len(text) < 2_500_000
    assert text.count(">The start.\n") == 200
    assert "more characters are left out]" in text
    assert "Part of the text or the diff is left out" in text


def test_the_tasks_that_are_left_out_are_those_that_landed(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "_MAX_TASKS", 3)
    text = page_file(large_session(200), tmp_path).read_text()
    assert re.findall(r"<summary>module-(\d+)", text) == ["0099", "0199", "0000"]
    assert "The table leaves out 197 tasks." in text
    assert "198 merged, 2 rejected" in text


def test_a_cut_splits_no_word():
    assert Room(20).fit(f"token {TOKEN}") == "token\n[41 more characters are left out]"
    assert Room(20).fit(TOKEN) == "[40 more characters are left out]"


def test_greedy_parts_leave_something_for_the_last():
    budget = Budget(1000, 10, 400)
    taken = []
    for _ in range(10):
        room = budget.next_room()
        taken.append(room.left)
        room.claim(room.left)
    assert taken == [400, 200, *[50] * 8]
