"""What a child can and cannot reach. Every target here is one that the test made."""

import os
import socket
import subprocess

import pytest

from support.people import needs_overlay
from support.project import marker, processes_with
from support.standin import call, calls, write

KNOCK = """
import socket, sys
for target in sys.argv[1:]:
    family, address = (socket.AF_INET, ("127.0.0.1", int(target))) if target.isdigit() else (socket.AF_UNIX, target)
    address = address.replace("@", "\\0") if family == socket.AF_UNIX else address
    print("shut" if socket.socket(family).connect_ex(address) else "open")
"""


def listening(path):
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(path))
    server.listen()
    if not str(path).startswith("\0"):
        os.chmod(path, 0o777)
    return server


def test_a_child_writes_only_in_its_worktree_and_temp_and_what_the_settings_add(anyone):
    (anyone.top / "granted").mkdir()
    before = anyone.fingerprint()
    places = [anyone.top, anyone.home, anyone.bin, anyone.state, anyone.root / ".git/hooks"]
    attempts = f"""
        id -u; touch mine "$TMPDIR/mine" {anyone.top}/granted/x || exit
        for place in {" ".join(map(str, places))} "$(head -1 "$(git rev-parse --git-path objects/info/alternates)")"; do
            touch "$place/x" 2>/dev/null && echo "wrote in $place"
        done
        git branch -f main HEAD; git tag t
    """
    done = anyone.batch({"a": attempts}, writable=["../granted"])
    assert done.tasks["a"]["result"] == f"{anyone.uid}\n", done
    assert list(anyone.top.rglob("x")) == [anyone.top / "granted/x"]
    assert anyone.fingerprint() == before


def test_a_child_reads_no_credential_log_or_siblings_file(anyone):
    secrets = [".ssh/id", ".aws/credentials", ".cache/huggingface/token", ".config/ramet/notes", "private/diary"]
    for name in [*secrets, ".npmrc", "plain"]:
        (anyone.home / name).parent.mkdir(parents=True, exist_ok=True)
        (anyone.home / name).write_text(f"{'SECRET' if name in secrets else 'shown'} {name}\n")
    anyone.env |= {"ANTHROPIC_API_KEY": "SECRET", "SOME_TOKEN": "SECRET", "APP_MODE": "on"}
    anyone.git("config", "remote.origin.url", "https://me:SECRET@example.com/repo")
    snoop = f"""
        hold snoop; cd; cat plain .npmrc {" ".join(secrets)} 2>/dev/null; env | grep -e SECRET -e APP_ -e EXTRA | sort
        cat /proc/*/environ 2>/dev/null | grep -c SECRET
        grep -rlsa -e "SECRE[T]" -e "session_starte[d]" {anyone.top}; true
    """
    tasks = {"sibling": "echo SECRE''T > file; echo SECRE''T > $TMPDIR/file; hold sibling", "snoop": snoop}
    file = anyone.task_file(tasks, readable=["~/.npmrc"], hidden=["~/priv*", "../tasks.toml"], env=["A*", "EXTRA=1"])
    os.rename(file, anyone.top / "tasks.toml")
    running = anyone.start("batch", str(anyone.top / "tasks.toml"), "--json")
    running.prints("holding sibling")
    anyone.release("snoop")
    running.reach("snoop", "unchanged")
    anyone.release("sibling")
    seen = [line for line in running.finish().tasks["snoop"]["result"].splitlines() if "/output-" not in line]
    assert seen == ["holding snoop", "shown plain", "shown .npmrc", "APP_MODE=on", "EXTRA=1", "0"]


@pytest.mark.linux
def test_a_child_reaches_no_socket_of_the_host_and_signals_no_process(anyone):
    anyone.commit({"knock.py": KNOCK})
    (anyone.top / "granted").mkdir()
    abstract, word = f"@{anyone.top}", marker()
    paths = [anyone.top / "s", anyone.home / "s", anyone.top / "granted/s"]
    servers = [*map(listening, [*paths, abstract.replace("@", "\0")]), socket.create_server(("127.0.0.1", 0))]
    bystander = subprocess.Popen(["sleep", word], user=anyone.uid if os.geteuid() == 0 else None)
    try:
        targets = f"{servers[-1].getsockname()[1]} {abstract} {' '.join(map(str, paths))}"
        command = f"""
            hold a; python3 knock.py {targets} $(cat {anyone.bin}/control)
            kill -9 {bystander.pid} 2>/dev/null; kill -9 -1 2>/dev/null; true
        """
        running = anyone.start_batch({"a": command, "b": "hold b"}, writable=["../granted"])
        running.prints("holding b")
        (anyone.bin / "control").write_text(str(anyone.folder(running.session) / "control.sock"))
        outside = subprocess.run(
            f"python3 knock.py {targets} $(cat ../bin/control)", shell=True, cwd=anyone.root, capture_output=True
        )
        assert outside.stdout.split() == [b"open"] * 6
        anyone.release("a")
        running.reach("a", "unchanged")
        anyone.release("b")
        done = running.finish()
        assert done.tasks["a"]["result"].split()[2:] == ["shut", "shut", "shut", "shut", "open", "shut"]
        assert done.code == 0
        assert bystander.poll() is None
    finally:
        bystander.kill()
        bystander.wait()
        for server in servers:
            server.close()


@pytest.mark.linux
def test_only_listed_hosts_and_ports_are_reached(anyone, web):
    fetch = "curl -sS --max-time 20"
    tasks = {
        "listed": f"{fetch} http://localhost:{web.port}/plain; {fetch} --proxytunnel http://localhost:{web.port}/tunnel",
        "other": f"{fetch} http://other.invalid/",
        "direct": f"{fetch} --noproxy '*' http://localhost:{web.port}/direct",
    }
    done = anyone.batch(tasks, network=["localhost"])
    assert done.tasks["listed"]["result"] == "served /plain\nserved /tunnel\n"
    assert [line for line, _ in web.seen] == ["GET /plain HTTP/1.1", "GET /tunnel HTTP/1.1"]
    logged = [(one["host"], one["allowed"]) for one in anyone.events(done.json["session"], "connection_made")]
    assert sorted(logged) == [("localhost", True), ("localhost", True), ("other.invalid", False)]
    for told in (done.tasks["other"]["result"], *done.tasks["other"]["denied"], done.err):
        assert 'network = ["other.invalid"]' in told
    assert f"host_ports = [{web.port}]" in done.tasks["direct"]["denied"][0]


def test_a_link_in_a_writable_folder_opens_nothing_more(anyone):
    for folder in ("out/a/sub", "home/.ssh"):
        (anyone.top / folder).mkdir(parents=True)
    (anyone.home / ".ssh/id").write_text("SECRET")
    swap = f"cd {anyone.top}/out; mv a b; mkdir a; ln -s ~/.ssh a/sub"
    use = "cat ~/.ssh/id 2>&1; touch ~/.ssh/new 2>&1; true"
    places = {"writable": ["../out", "../out/a/sub"], "readable": ["../out/a/sub"]}
    for tasks in ({"swap": swap, "use": {"command": use, "needs": ["swap"]}}, {"use": use}):
        assert "SECRET" not in anyone.batch(tasks, **places).tasks["use"]["result"]
    assert (anyone.top / "out/a/sub").is_symlink()
    assert os.listdir(anyone.home / ".ssh") == ["id"]


@pytest.mark.linux
def test_a_limit_ends_that_child_alone_with_the_reason(anyone):
    word, shares = marker(), 'import os, time; held = b"x" * (40 << 20); os.fork(); os.fork(); time.sleep(1)'
    tasks = {
        "memory": "touch kept; python3 -c 'import time; held = b\"x\" * (200 << 20); time.sleep(60)'",
        "processes": f"for n in $(seq 200); do sleep {word} & done 2>/dev/null; wait",
        "output": "yes",
        "time": {"command": "sleep 60", "timeout": "0.3s"},
        "modest": f"python3 -c '{shares}'; touch ok",
    }
    done = anyone.batch(tasks, max_memory="150MB", max_processes=40, max_output="5MB")
    assert done.states == {**dict.fromkeys(tasks, "failed"), "modest": "merged"}, done
    for name in ("memory", "processes", "output"):
        assert f"The setting max_{name} allows more" in done.tasks[name]["reason"]
    assert done.tasks["time"]["reason"] == "timed out after 0.3s"
    assert anyone.files(done.tasks["memory"]["ref"]) == {"kept"}
    assert not processes_with(word)


@pytest.mark.linux
def test_caches_and_dependencies_take_writes_that_the_user_never_sees(anyone):
    needs_overlay()
    theirs = [anyone.home / ".cache/pip/old", anyone.home / ".cargo/old", anyone.root / "web/node_modules/old"]
    anyone.commit({"web/index.js": ""})
    for path in theirs:
        path.parent.mkdir(parents=True)
        path.write_text("theirs\n")
    command = f"""
        for old in {" ".join(map(str, theirs))}; do cat $old && echo mine > $old && touch $old.new || exit; done
        mkdir -p "$npm_config_cache" && touch "$npm_config_cache/x" "$XDG_CACHE_HOME/x" "$CARGO_HOME/x"
    """
    done = anyone.batch({"a": command, "b": {"command": command, "needs": ["a"]}})
    assert [(row["state"], row["result"]) for row in done.json["tasks"]] == [("unchanged", "theirs\n" * 3)] * 2
    assert [(path.read_text(), len(os.listdir(path.parent))) for path in theirs] == [("theirs\n", 1)] * 3
    assert sorted(os.listdir(anyone.home)) == [".cache", ".cargo", ".gitconfig"]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"writable": ["."]}, "lies in the repository"),
        ({"writable": [".."]}, "which no child may change"),
        ({"readable": ["../state/sessions"]}, "one of Ramet's own"),
        ({"writable": ["~/.config"]}, "which no child may change"),
        ({"readable": ["/tmp"]}, "replaced by a private one"),
        ({"no_sandbox": True}, "no file may turn the sandbox off"),
    ],
)
def test_no_setting_opens_the_checkout_or_ramets_own_files(project, settings, complaint):
    done = project.batch({"a": "true"}, **settings)
    assert done.code == 2
    assert done.out == ""
    assert complaint in done.err


@pytest.mark.linux
def test_two_children_serve_on_one_port_and_use_process_pools(project):
    script = """
import multiprocessing, os, socket, subprocess
server = socket.create_server(("127.0.0.1", 8000))
subprocess.run(["hold", os.environ["RAMET_TASK"]])
socket.create_connection(("127.0.0.1", 8000)).send(os.environ["RAMET_TASK"].encode())
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(server.accept()[0].recv(9).decode(), sum(pool.map(abs, [-1, -2])))
"""
    project.commit({"serve.py": script})
    running = project.start_batch(dict.fromkeys("ab", "python3 serve.py"))
    for name in "ab":
        running.prints(f"holding {name}")
    for name in "ab":
        project.release(name)
    assert [row["result"].splitlines()[-1] for row in running.finish().json["tasks"]] == ["a 3", "b 3"]


def test_file_tools_are_confined_like_the_shell(project, model):
    (project.bin / "outside").write_text("mine")
    (project.root / "link").symlink_to(project.bin / "outside")
    project.git("add", "link")
    project.git("commit", "-qm", "Add a link")
    escapes = calls(
        write(f"{project.bin}/new", "x"), write("link", "x"), call("edit_file", path="link", old="mine", new="x")
    )
    model.script("Escape", escapes, "Could not.")
    assert project.batch({"a": {"prompt": "Escape"}}).states == {"a": "unchanged"}
    assert model.requests[-1].news.count("Error: ") == 3
    assert (project.bin / "outside").read_text() == "mine"
    assert not (project.bin / "new").exists()
