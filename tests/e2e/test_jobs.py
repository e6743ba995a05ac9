"""Background commands, and output that is too long to be shown."""

import re
import sys
from pathlib import Path

import pytest

from support.project import alive, marker, processes_with, until
from support.standin import WAIT, call, calls, shell, spawn, write

pytestmark = [pytest.mark.slow, pytest.mark.any_worktree]

WORK = {"a": {"prompt": "Work"}}
SERVER = "python3 -u -m http.server --bind 127.0.0.1 0"
# A job that listens is reported at once, which spares a test the wait for a quiet one.
LISTEN = "python3 -c 'import socket, time; s = socket.create_server((\"127.0.0.1\", 0)); time.sleep(999)' &"
MCP_SERVER = Path(__file__).parents[1] / "support" / "mcp_server.py"


def start(command, **options):
    return shell(command, background=True, **options)


def job(number, **options):
    return call("job", id=number, **options)


def results(model, objective="Work"):
    return [text for role, text in model.seen(objective)[-1].turns if role == "tool"]


def is_running(word):
    return any(map(alive, processes_with(word)))


@pytest.mark.linux
def test_a_server_is_started_used_and_stopped_while_a_suite_runs(project, model):
    daemon = marker()

    def use_server(request):
        port = re.search(r"listens on port (\d+)", request.news)[1]
        get = f"import urllib.request as u; print(u.urlopen('http://127.0.0.1:{port}/README.md').read())"
        assert is_running(daemon)
        return calls(shell(f'no_proxy=* python3 -c "{get}"'), job(1), job(1, stop=True))

    def after_stop(request):
        assert not is_running(daemon)
        project.release("suite")
        return calls(job(2, wait=60), job(2, stop=True), job(7), shell("sleep 60", timeout=0.1))

    model.script(
        "Work",
        calls(start(f"(setsid sleep {daemon} >/dev/null 2>&1 &); {SERVER}"), start(f"{LISTEN} hold suite; exit 3")),
        use_server,
        after_stop,
        calls(start("echo quick"), start("sleep 60", timeout=0.1), start("git push --force")),
        "Done.",
    )
    done = project.batch(WORK, max_commands=1)
    assert done.code == 0, done
    up, _, got, served, stopped, suite, leftover, unknown, late, quick, limited, refused = results(model)
    assert "Serving HTTP" in up
    assert "[job 1 is running. It listens on port" in up
    assert "hello" in got
    assert "GET /README.md" in served
    assert "Serving HTTP" not in served
    assert stopped == "[no new output]\n[job 1 was stopped.]"
    assert "[job 2 has ended with exit code 3. What it started is still running" in suite
    assert leftover.endswith("[job 2 has ended with exit code 3.]")
    assert "There is no job 7" in unknown
    assert "background=true" in late
    assert quick == "quick\n[job 3 has ended with exit code 0.]"
    assert "[job 4 timed out after 0.1 s.]" in limited
    assert "Not run" in refused
    assert project.ramet("replay", "--json").json["identical"] == len(model.requests)


@pytest.mark.linux
def test_jobs_are_bounded_and_write_nothing_while_work_is_saved(project, model):
    word = marker()
    # Git stores what its filter prints: the file's length as saving it began, and a moment later.
    writer = f"sleep {word} & {LISTEN} while :; do echo >> one.slow; sleep 0.01; done"
    project.program("slowly", '#!/bin/sh\nwc -l < "$1"; sleep 0.05; wc -l < "$1"; cat >/dev/null\n')
    project.git("config", "filter.slowly.clean", "slowly %f")
    project.commit({".gitattributes": "*.slow filter=slowly\n"})
    model.script(
        "Work",
        calls(
            start(f"echo > one.slow; {writer}"),
            spawn("kid"),
            WAIT,
            shell("a=$(wc -l < one.slow); until [ $(wc -l < one.slow) != $a ]; do :; done"),
        ),
        calls(start(f"{LISTEN} head -c 40000000 /dev/zero | tr '\\0' '\\n'; touch $TMPDIR/printed; hold chatty")),
        calls(
            shell("until [ -e $TMPDIR/printed ]; do sleep 0.05; done; du -sm $TMPDIR"), *[start(f"{LISTEN} wait")] * 7
        ),
        "Done.",
    )
    model.script("kid", write("kid", "kid"), "Done.")
    done = project.batch(WORK)
    assert done.code == 0, done
    branch = done.json["branch"]
    for commit in project.git("log", "--format=%H", branch, "--", "one.slow").split():
        before, after = project.show(commit, "one.slow").split()
        assert before == after
    assert not is_running(word)
    seen = results(model)
    assert int(seen[5].split()[0]) < 20
    assert "at most 8 jobs run at once" in seen[-1]
    assert "job 8: python3" in seen[-1]


@pytest.mark.linux
@pytest.mark.parametrize("die_at", [("job_started", "after"), ("job_ended", "before")])
def test_jobs_die_with_the_supervisor_and_their_numbers_are_not_used_again(project, model, die_at):
    word = marker()
    model.script(
        "Work",
        calls(start(f"{LISTEN} sleep {word}"), start("true")),
        calls(job(1), start("echo again")),
        "Done.",
    )
    project.ramet("batch", project.task_file(WORK), "--json", die_at=die_at)
    until(lambda: not is_running(word), "the job to die")
    done = project.ramet("resume", "--json")
    assert done.code == 0, done
    told = [text for role, text in model.seen("Work")[-1].turns if role == "user" and "new sandbox" in text]
    assert len(told) == 1
    assert "job 1: python3" in told[0]
    assert "Job 1 is gone" in results(model)[-2]
    assert "[job 3 has ended" in results(model)[-1]
    assert "job 1 is gone with its sandbox" in project.ramet("logs", "a").out


@pytest.mark.linux
def test_a_message_ends_a_wait_an_ending_is_told_and_a_cancel_kills(project, model):
    word = marker()
    until_reaped = (
        "touch $TMPDIR/go; until [ -s $TMPDIR/pid ] && ! kill -0 $(cat $TMPDIR/pid) 2>/dev/null; do sleep 0.05; done"
    )
    model.script(
        "Work",
        calls(
            start(f"{LISTEN} sleep {word}"),
            start(f"{LISTEN} until [ -e $TMPDIR/go ]; do sleep 0.05; done; echo $$ > $TMPDIR/pid"),
        ),
        shell(until_reaped),
        job(1, wait=True),
        job(1, wait=600),
    )
    running = project.start_batch(WORK)
    transcript = lambda: "".join(path.read_text() for path in project.transcripts())  # noqa: E731
    until(lambda: transcript().count('"tool_started"') == 4, "the wait")
    project.ramet("send", "a", "Hurry.", "--interrupt")
    until(lambda: len(model.requests) == 4, "the next request")
    assert "Job 2 (`python3" in results(model)[2]
    assert "[job 1 is running." in results(model)[3]
    assert "A message has interrupted the wait." in results(model)[3]
    assert is_running(word)
    project.ramet("cancel", "a")
    running.reach("a", "cancelled")
    assert not is_running(word)


def test_the_rest_of_a_long_output_can_be_read_and_searched(project, model):
    def look_it_up(request):
        (path, offset), (served, _) = re.findall(r"is in (\S+): .* offset=(\d+)\.", request.news)
        return calls(
            call("read_file", path=path, offset=int(offset), limit=1),
            call("search", pattern="^12345$", path=path),
            shell(f"wc -c < {served}"),
        )

    model.script("Work", calls(shell("seq 20000"), call("mcp__notes__repeat", count=1_500_000)), look_it_up, "Done.")
    servers = {"notes": {"command": sys.executable, "args": [str(MCP_SERVER)]}}
    done = project.batch(WORK, mcp_servers=servers)
    assert done.code == 0, done
    printed, served, read, found, size = results(model)
    last_shown = int(printed.partition("\n[...")[0].split()[-1])
    assert printed.endswith("\n20000\n")
    assert read.split()[:2] == [str(last_shown + 1)] * 2
    assert "12345:12345" in found
    assert len(served) < 33_000
    assert int(size) == 1_500_000


@pytest.mark.parametrize("lines", [500, 50_000])
def test_a_repair_gets_the_head_of_the_checks_output_and_a_file_with_all_of_it(project, model, lines):
    def look_it_up(request):
        path = re.search(
            rf"the rest in (\S+), which has {lines + 1} lines\. It begins:\nfirst error\n1\n", request.news
        )
        return calls(call("search", pattern=f"^{lines // 2}$", path=path[1]), shell("rm broken; touch mended"))

    model.script("Work", shell("touch broken"), "Done.", look_it_up, "Mended.")
    done = project.batch(WORK, check=f"test ! -e broken || {{ echo first error; seq {lines}; exit 1; }}")
    assert done.code == 0, done
    assert f"{lines // 2 + 1}:{lines // 2}" in results(model)[1]
