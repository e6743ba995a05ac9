"""The proxy, forwarded ports and slot numbers. test_containment.py has what must stay shut."""

import glob
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from ramet.supervisor.worktrees.network import hosts
from support.people import NOBODY, ROOT, needs
from support.servers import spare_port, web_server
from support.standin import call, shell

pytestmark = pytest.mark.linux


@pytest.mark.parametrize(
    ("entry", "host", "port", "opens"),
    [
        ("Example.com", "example.com", 22, True),
        ("example.com", "www.example.com", 443, False),
        ("*.example.com", "a.b.example.com", 443, True),
        ("*.example.com", "badexample.com", 443, False),
        ("*.example.com", "example.com", 443, False),
        ("example.com:443", "example.com", 80, False),
        ("[::1]:8000", "::1", 8000, True),
    ],
)
def test_what_an_entry_opens(entry, host, port, opens):
    assert hosts.opens([entry], host, port) is opens


def test_a_listed_name_cannot_be_pointed_at_this_machine():
    local = ["127.0.0.2", "::1", "::ffff:127.0.0.1", "0.0.0.0", "169.254.0.1"]
    assert not any(hosts.may_lead_to("example.com", address) for address in local)
    assert all(hosts.may_lead_to(address, address) for address in local)
    assert hosts.may_lead_to("mirror.example.com", "192.0.2.1")


def test_the_proxy_carries_large_bodies_and_survives_nonsense(project, web):
    command = f"""
        printf 'nonsense\\r\\n\\r\\n' > /dev/tcp/127.0.0.1/${{http_proxy##*:}}
        head -c 3000000 /dev/urandom > $TMPDIR/sent
        curl -sS -H Expect: -H 'Host: elsewhere' --data-binary @$TMPDIR/sent http://localhost:{web.port}/up |
            tail -c 3000000 | cmp - $TMPDIR/sent
    """
    assert project.batch({"a": command}, network=["localhost"]).code == 0
    assert web.seen[0][1]["Host"] == f"localhost:{web.port}"


def test_the_users_own_proxy_is_used_and_its_password_stays_outside(project):
    with web_server() as theirs:
        project.env |= dict.fromkeys(["http_proxy", "https_proxy"], f"http://me:hunter2@127.0.0.1:{theirs.port}")
        command = "curl -sS http://site.invalid/a; curl -s https://site.invalid/; env | grep -c hunter; true"
        done = project.batch({"a": command}, network=["site.invalid"])
    assert done.tasks["a"]["result"] == "served http://site.invalid:80/a\n0\n"
    assert theirs.seen[1][0] == "CONNECT site.invalid:443 HTTP/1.1"
    assert {headers["Proxy-Authorization"] for _, headers in theirs.seen} == {"Basic bWU6aHVudGVyMg=="}


def test_a_listed_port_of_the_loopback_leaves_the_childs_own_servers_alone(project, web):
    own = "python3 -m http.server -b 127.0.0.1 8123 2>/dev/null >&2 & "
    own += "until curl -fs 127.0.0.1:8123/README.md; do sleep .1; done"
    command = f"curl -sS 127.0.0.1:{web.port}/a 127.0.0.1:{web.port}/b; {own}"
    done = project.batch({"a": command}, network=[f"127.0.0.1:{web.port}"], timeout=30)
    assert done.tasks["a"]["result"] == "served /a\nserved /b\nhello\n"
    assert len(project.events(done.json["session"], "connection_made")) == 2


def test_ordinary_errors_are_not_taken_for_denials(project):
    said = "ModuleNotFoundError: numberOfSteps at /src/a.js. Could not resolve dependency, see https://a.invalid"
    assert project.batch({"a": f"echo '{said}'; false"}).tasks["a"]["denied"] == []


def test_all_opens_everything(project, web):
    done = project.batch({"a": f"curl -sS http://127.0.0.1:{web.port}/x"}, network="all")
    assert done.tasks["a"]["result"] == "served /x\n"


def test_a_denial_names_the_setting_and_a_grant_opens_it_for_that_child_alone(project, model, web):
    fetch = shell(f"curl -sS http://127.0.0.1:{web.port}/x")
    ask = call("request_access", reason="The tests need it.", host_ports=[web.port])
    model.script(
        "Fetch",
        shell("echo draft > x.log; curl -sS https://pkg.invalid/"),
        fetch,
        ask,
        fetch,
        shell("cat x.log"),
        "Done.",
    )
    model.script("Other", fetch, "Done.")
    tasks = {"a": {"prompt": "Fetch"}, "b": {"prompt": "Other", "needs": ["a"]}}
    running = project.start_batch(tasks, "--wait-for-approval")
    running.reach("a", "waiting")
    assert f"host_ports = [{web.port}]" in project.ramet("approve").out
    done = running.finish()
    news = [request.news for request in model.seen("Fetch")]
    assert 'network = ["pkg.invalid"]' in news[1]
    assert f"host_ports = [{web.port}]" in news[2]
    assert news[4:] == ["served /x\n", "draft\n"]
    assert len(web.seen) == 1
    assert 'network = ["pkg.invalid"]' in done.tasks["a"]["denied"][0]


def test_slots_differ_among_the_sandboxes_of_all_sessions(project):
    sessions = [
        project.start_batch({name: f"echo $RAMET_SLOT; hold {name}" for name in names}) for names in ("ab", "cd")
    ]
    for running, names in zip(sessions, ("ab", "cd"), strict=True):
        for name in names:
            running.prints(f"holding {name}")
    for name in "abcd":
        project.release(name)
    rows = [row for running in sessions for row in running.finish().json["tasks"]]
    assert sorted(row["result"].split()[0] for row in rows) == ["1", "2", "3", "4"]


@pytest.fixture
def postgres():
    programs = Path(needs("initdb", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True))).resolve().parent
    port = spare_port()
    with tempfile.TemporaryDirectory() as folder:
        owner = {"user": NOBODY, "group": NOBODY} if ROOT else {}
        os.chown(folder, *(owner.values() or (-1, -1)))

        def run(program, *args):
            subprocess.run([programs / program, "-D", "data", *args], cwd=folder, env={}, check=True, **owner)

        run("initdb", "--auth=trust", "--username=test", "--no-sync")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            yield programs, port
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


def test_children_and_checks_each_use_a_database_of_their_own(project, postgres):
    programs, port = postgres
    project.env["PATH"] += f":{programs}"
    own = "psql -qAt -v ON_ERROR_STOP=1 -d test_$RAMET_SLOT -c"
    names = ["a", "b", "c", "d"]
    task = f"""{own} "insert into notes values ('{{item}}')"; hold {{item}}; {own} "select * from notes" > {{item}}"""
    running = project.start_batch(
        {"{item}": {"for_each": names, "command": task}},
        host_ports=[port],
        env=["PGHOST=localhost", f"PGPORT={port}", "PGUSER=test"],
        setup=f"dropdb --if-exists test_$RAMET_SLOT; createdb test_$RAMET_SLOT; {own} 'create table notes (n text)'",
        check=f'test "$({own} "select count(*) from notes")" = 0',
    )
    for name in names:
        running.prints(f"holding {name}")
    for name in names:
        project.release(name)
    done = running.finish()
    assert done.code == 0, done
    assert done.json["verified"] is True, done
    assert [project.show(done.json["commit"], name) for name in names] == names
