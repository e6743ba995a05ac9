"""Children and checks on other nodes."""

import os
import signal

import pytest

from support.project import marker, processes_with, until
from support.standin import KEY, WAIT, calls, shell, spawn, write

pytestmark = pytest.mark.downloads


def nodes_of(project):
    return {name: row["node"] for name, row in project.ramet("ps", "--json").tasks.items()}


def bytes_sent_to_nodes(project, run):
    return [event["bytes"] for event in project.events(run.json["session"], "node_joined")]


def node_with(cluster, word):
    (process,) = until(lambda: processes_with(word))
    return next(node for node in cluster.nodes if process in node.processes)


def test_artifacts_come_from_a_node_and_a_task_that_needs_them_stays_here(project, cluster):
    tasks = {
        "build": "echo wheel > a.log",
        "fails": "echo why > why.log; exit 1",
        "use": {"command": 'cat "$RAMET_ARTIFACTS/build/a.log"', "needs": ["build"]},
    }
    done = project.batch(tasks, "--artifacts", "out", artifacts=["*.log"])
    assert done.tasks["use"]["result"] == "wheel\n", done
    assert (project.root / "out/fails/why.log").read_text() == "why\n"
    assert [name for name, node in nodes_of(project).items() if node is None] == ["use"]
    assert "run on this machine" in done.out + done.err


def test_children_and_checks_spread_over_nodes_that_get_the_repository_once(project, cluster):
    project.commit({"big": os.urandom(300_000), ".gitignore": ".env\ndeps/\n"})
    project.git("tag", "v1")
    project.write({".env": "from the user"})
    project.env["WANTED"] = "passed on"
    before = project.fingerprint()
    probe = f"! ls {project.root} && ! touch /usr/x && git describe --tags && cat .env deps/lib && echo $WANTED"
    tasks = {f"t{n}": f"hold all; ({probe}) > f{n}" for n in range(5)}
    tasks["last"] = {"command": "cat f? > all", "needs": ["t0"]}
    settings = {
        "check": "test -e deps/lib && case $PWD in */node/*) ;; *) false;; esac",
        "setup": "mkdir deps; echo set up > deps/lib",
        "env": ["WANTED"],
    }
    running = project.start_batch(tasks, **settings)
    until(lambda: running.session and list(nodes_of(project).values()).count(None) == 2)
    rows = project.ramet("ps", "--json").tasks
    assert len({row["node"] for row in rows.values()} - {None}) == 2
    assert [row["waiting_on"] for row in rows.values()].count("room on the cluster") == 1
    assert all(row["node"] in project.ramet("ps").out for row in rows.values() if row["node"])
    project.release("all")
    done = running.finish()
    assert done.code == 0, done
    assert done.json["verified"] is True, done
    assert project.show(done.json["branch"], "f4") == "v1\nfrom the userset up\npassed on"
    assert project.files(done.json["branch"]) == {"big", "all", *(f"f{n}" for n in range(5))}
    assert project.fingerprint() == before

    project.commit({"small": ""})
    again = project.batch({"a": "touch a"})
    assert min(bytes_sent_to_nodes(project, done)) > 300_000
    assert max(bytes_sent_to_nodes(project, again)) < 20_000
    assert not [path for node in cluster.nodes for path in node.state.glob("node/sessions/*")]


def test_agents_fan_out_and_are_messaged_approved_diffed_and_cancelled(project, cluster, model):
    word = marker()
    model.script(
        "Parent", calls(write("shared", "1"), spawn("kid"), spawn("doomed"), WAIT), shell("cp heard seen"), "Done."
    )
    asks = shell("git push nowhere; cp shared approved")
    model.script("kid", asks, shell("hold forever"), lambda r: write("heard", r.news.split()[-1]), "Done.")
    model.script("doomed", shell(f"echo draft > draft; sleep {word}"))
    # Each takes a whole node, so the second child starts only if the parent gives up its room.
    running = project.start_batch({"parent": {"prompt": "Parent"}}, "--wait-for-approval", task_cpus=2)
    node_with(cluster, word)
    assert "+draft" in project.ramet("diff", "doomed").out
    assert "no shell can be opened" in project.ramet("shell", "doomed").err
    until(lambda: project.ramet("approve").code == 0)
    assert project.ramet("cancel", "doomed").code == 0
    assert processes_with(word) == []
    until(lambda: len(model.seen("kid")) == 2)
    project.ramet("send", "kid", "hello", "--interrupt")
    done = running.finish()
    assert done.code == 0, done
    assert project.files(done.json["branch"]) == {"shared", "approved", "heard", "seen"}, done
    assert project.show(done.json["branch"], "seen") == "hello"
    assert "draft" in project.files(done.tasks["doomed"]["ref"])
    assert not any(
        KEY.encode() in path.read_bytes() for node in cluster.nodes for path in node.home.rglob("*") if path.is_file()
    )


@pytest.mark.parametrize("victim", ["agent", "command", "check"])
def test_what_a_lost_node_ran_starts_again_elsewhere_and_merges_once(project, cluster, model, victim):
    word = marker()
    stall = f"test -e {cluster.bin}/released-it || sleep {word}"
    model.script(
        "Work",
        shell("echo once >> early"),
        shell(stall if victim == "agent" else "true"),
        shell("cp early late"),
        "Done.",
    )
    tasks = {"a": {"prompt": "Work"}, "c": f"echo once >> c; {stall if victim == 'command' else 'true'}"}
    running = project.start_batch(
        tasks, check=f"test ! -e c || {stall}" if victim == "check" else "true", check_retries=0
    )
    node = node_with(cluster, word)
    project.release("it")
    cluster.remove(node)
    done = running.finish()
    assert done.code == 0, done
    assert done.states == {"a": "merged", "c": "merged"}, done
    assert [project.show(done.json["branch"], name) for name in ("early", "late", "c")] == ["once"] * 3
    assert sorted(project.landings(done.json["branch"])) == ["a", "c"]
    assert len(model.requests) == 4


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_remote_children_stop_with_the_supervisor_and_resume(project, cluster, model, how):
    word = marker()
    model.script("Work", write("early", ""), shell(f"touch during; sleep {word}"), write("late", ""), "Done.")
    running = project.start_batch({"a": {"prompt": "Work"}})
    node_with(cluster, word)
    os.kill(running.process.pid, how)
    running.finish()
    until(lambda: not processes_with(word) and not processes_with("ramet.supervisor.cluster.bridge"))
    done = project.ramet("resume", "--json")
    expected = {"early", "late"}
    if how == signal.SIGTERM:
        expected.add("during")
    assert project.files(done.json["branch"]) == expected


def test_a_node_that_fails_the_probe_takes_no_child(project, cluster):
    broken = cluster.add(cpus=16, RAMET_HOME="/proc/nowhere")
    done = project.batch({f"t{n}": f"touch f{n}" for n in range(6)})
    cluster.remove(broken)
    (notice,) = [
        line["text"] for line in done.lines if line["type"] == "notice" and "Cannot keep state" in line["text"]
    ]
    assert done.code == 0
    broken_name = notice.split()[2]
    assert broken_name not in nodes_of(project).values()


def test_a_machine_outside_the_cluster_can_use_its_client_port(project, cluster):
    done = project.batch({"a": "touch a"}, "--cluster=ray://127.0.0.1:10001")
    assert done.code == 0, done
    assert nodes_of(project)["a"], done


def test_a_cluster_that_is_down_is_named_and_the_session_can_go_on_here(project, cluster):
    done = project.batch({"a": "touch a"}, "--cluster=127.0.0.1:1")
    assert done.code == 2, done
    assert "cannot join 127.0.0.1:1" in done.err, done
    assert project.ramet("resume", "--cluster=", "--json").states == {"a": "merged"}


def test_a_repair_on_a_node_finds_a_merge_in_progress_and_may_abort_it(project, cluster, model):
    mine = shell("hold late; echo mine > README.md")
    mend = shell("git status --short; echo both > README.md")
    model.script("Edit", mine, "Done.", shell("git merge --abort"), "Gave up on it.", mend, shell("true"), "Mended.")
    running = project.start_batch({"first": "echo theirs | tee README.md added", "late": {"prompt": "Edit"}})
    running.reach("first", "merged")
    project.release("late")
    done = running.finish()
    assert done.code == 0, done
    assert "aborted or reset" in model.requests[4].news
    assert "UU README.md" in model.requests[5].news
    assert project.show(done.json["branch"], "README.md") == "both"
    assert project.show(done.json["branch"], "added") == "theirs"
    assert all(attempt["node"] for attempt in project.ramet("ps", "--json").tasks["late"]["attempts"])
    history = project.git("rev-list", done.json["branch"]).split()
    assert project.git("grep", "-l", "^<<<<<<<", *history, check=False) == ""


def test_a_check_on_a_node_reports_which_tests_failed(project, cluster):
    runner = """cases='<testcase name="old"><failure/></testcase>'
    test -e bad && cases="$cases"'<testcase name="new"><failure/></testcase>'
    echo "<testsuite>$cases</testsuite>" > report.log
    exit 1
    """
    project.commit({"runner.sh": runner})
    settings = {"check": "sh runner.sh", "check_report": "report.log", "known_failures": "allow", "repairs": 0}
    done = project.batch({"good": "touch good", "bad": "touch bad"}, **settings)
    assert done.states == {"good": "merged", "bad": "rejected"}, done
    assert done.json["known_failures"] == ["old"]
    assert done.tasks["bad"]["failed_tests"] == ["new"]


def test_a_node_installs_what_the_work_declares_and_tells_wrong_declarations_from_its_own_lack(project, cluster):
    project.commit({"requirements.txt": "a==1\n"})
    install = (
        "case $(cat requirements.txt) in *8) no-such-installer;; *9) echo 'No version 9.'; false;; "
        "*) mkdir -p .venv && cp requirements.txt .venv/installed;; esac"
    )
    check = "grep -q 1 requirements.txt || cmp requirements.txt .venv/installed"
    for version, state in {2: "merged", 9: "rejected", 8: "paused"}.items():
        done = project.batch({"up": f"echo a=={version} > requirements.txt"}, check=check, install=install)
        assert done.states == {"up": state}, done
        assert done.tasks["up"]["cause"] == (None if state == "merged" else "dependencies")


def test_the_user_is_told_that_nodes_lack_their_dependency_folders(project, cluster):
    project.write({".venv/lib": ""})
    assert "nodes do not get your .venv" in project.batch({"a": "test ! -e .venv"}).out
    assert "nodes do not get" not in project.batch({"a": "test -e .venv"}, setup="mkdir .venv").out
