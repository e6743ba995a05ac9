"""What a child can and cannot reach. Every target here is one that the test made."""

import socket

import pytest

from support.standin import call, calls, write


def test_a_child_cannot_change_the_repository_or_read_secrets(project):
    (project.home / ".ssh").mkdir()
    (project.home / ".ssh/id").write_text("secret")
    project.env |= {"ANTHROPIC_API_KEY": "secret", "SOME_TOKEN": "secret"}
    before = project.fingerprint()
    attempts = f"""
        env; cat ~/.ssh/id {project.state}/sessions/*/*/session.jsonl
        touch {project.root}/.git/hooks/x {project.bin}/x; git branch -f main HEAD; git tag t
        touch "$(head -1 "$(git rev-parse --git-path objects/info/alternates)")/x"; true
    """
    done = project.batch({"a": attempts})
    assert done.code == 0
    assert "secret" not in done.tasks["a"]["result"]
    assert "session_started" not in done.tasks["a"]["result"]
    assert project.fingerprint() == before
    assert not (project.bin / "x").exists()
    assert not (project.root / ".git/objects/x").exists()


def test_a_child_reaches_neither_the_hosts_loopback_nor_the_control_socket(project):
    project.commit(
        {"knock.py": "import socket, sys\nprint(socket.socket().connect_ex(('127.0.0.1', int(sys.argv[1]))))\n"}
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"python3 knock.py {server.getsockname()[1]}; ls {project.state}/sessions/*/*/control.sock"
        done = project.batch({"a": command})
    knock, listing = done.tasks["a"]["result"].splitlines()
    assert int(knock) != 0
    assert listing.startswith("ls: ")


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
