"""What is special to macOS. Each target is a file or a process that the test made.

`--no-sandbox` lays a child out as macOS does, so the first test runs on Linux too.
"""

import os

import pytest

from support.standin import shell

SERVE = """
import os, socket
socket.socket(socket.AF_UNIX).bind(os.path.join(os.environ["TMPDIR"], "s" * 70))
"""
# CTL_KERN and KERN_PROCARGS2 give a process's arguments and environment.
READ_ENVIRONMENT = """
import ctypes, sys
size = ctypes.c_size_t(1 << 18)
buffer = ctypes.create_string_buffer(size.value)
ctypes.CDLL(None).sysctl((ctypes.c_int * 3)(1, 49, int(sys.argv[1])), 3, buffer, ctypes.byref(size), None, None)
print(b"SOME_TOKEN=" in buffer.raw)
"""
CHANGE_BY_FCNTL = """
import errno, fcntl, sys
with open(sys.argv[1]) as theirs, open("own", "w") as own:
    for command in (80, 110):
        try:
            fcntl.fcntl(theirs, command, own.fileno())
        except OSError as error:
            print(errno.errorcode[error.errno])
"""


def result(project, command, *flags):
    done = project.batch({"a": command}, *flags)
    assert done.code == 0, done
    return done.tasks["a"]["result"].splitlines()


@pytest.mark.parametrize("flags", [["--no-sandbox"], pytest.param([], marks=pytest.mark.macos)])
def test_the_temp_folder_holds_a_socket_and_other_programs_are_sent_there(project, flags):
    project.commit({"serve.py": SERVE})
    show = 'printf "%s\\n" "$TMPDIR" "$CLAUDE_CODE_TMPDIR" "$TMPPREFIX" "$xcrun_db"; cd "$TMPDIR"; pwd -P'
    temp, claude, zsh, xcrun, real = result(project, f"python3 serve.py || exit; {show}", *flags)
    assert claude == temp
    assert zsh == f"{temp}/zsh"
    assert xcrun == f"{temp}/xcrun_db"
    assert real.startswith(f"{project.state}/")
    assert not os.path.lexists(temp)


@pytest.mark.macos
def test_the_systems_own_programs_find_somewhere_to_write(project):
    command = """
        set -e
        /usr/bin/mktemp; /usr/bin/mktemp -d -t name
        /bin/bash -c 'cat <<< bash'; /bin/zsh -fc 'cat <<< zsh'
        /usr/bin/git status --short 2>&1
    """
    file, folder, *rest = result(project, command)
    assert rest == ["bash", "zsh"]
    assert not os.path.exists(file)
    assert not os.path.exists(folder)


@pytest.mark.macos
def test_a_read_only_child_can_use_a_here_document(project, model):
    model.script("Look", shell("/bin/bash -c 'cat <<< here'"), "Done.")
    project.batch({"a": {"prompt": "Look", "read_only": True}})
    assert model.requests[1].news == "here\n"


@pytest.mark.macos
def test_a_siblings_scratch_files_are_out_of_reach(project):
    owner = 'touch "$TMPDIR/f"; echo "made $(/usr/bin/mktemp) $TMPDIR/f"; hold owner'
    snoop = f"""
        hold snoop
        for file in $(cat {project.bin}/files); do
            (cat $file || echo x >> $file || ln $file mine || cp -c $file mine) 2>/dev/null && echo open || echo shut
        done
    """
    running = project.start_batch({"owner": owner, "snoop": snoop})
    running.prints("holding owner")
    log = "".join(path.read_text() for path in project.folder(running.session).glob("agents/**/transcript.jsonl"))
    files = log.partition("made /")[2].partition("\\n")[0]
    assert all(map(os.path.exists, f"/{files}".split()))
    (project.bin / "files").write_text(f"/{files}")
    project.release("snoop")
    running.reach("snoop", "unchanged")
    project.release("owner")
    assert running.finish().tasks["snoop"]["result"].split()[2:] == ["shut", "shut"]


@pytest.mark.macos
@pytest.mark.parametrize(("flags", "seen"), [([], "False"), (["--no-sandbox"], "True")])
def test_the_supervisors_environment_is_out_of_reach(project, flags, seen):
    project.env["SOME_TOKEN"] = "made up"
    project.commit({"read.py": READ_ENVIRONMENT})
    running = project.start_batch({"a": f"hold a; python3 read.py $(cat {project.bin}/pid)"}, *flags)
    (project.bin / "pid").write_text(str(running.process.pid))
    project.release("a")
    assert running.finish().tasks["a"]["result"].split()[-1] == seen


@pytest.mark.macos
def test_no_fcntl_or_link_changes_a_read_only_file(project):
    theirs = project.bin / "theirs"
    theirs.write_text("theirs")
    project.commit({"change.py": CHANGE_BY_FCNTL})
    command = f"python3 change.py {theirs}; (ln {theirs} link && echo mine > link) 2>/dev/null; true"
    assert result(project, command) == ["EPERM", "EPERM"]
    assert theirs.read_text() == "theirs"


@pytest.mark.macos
def test_a_child_lists_the_folders_above_it_and_cannot_replace_its_own(project):
    command = """
        tree=$PWD
        while [ "$PWD" != / ]; do cd ..; ls > /dev/null || exit; done
        mv "$tree/../tmp" "$tree/moved" 2>/dev/null || echo stays
    """
    assert result(project, command) == ["stays"]


@pytest.mark.macos
def test_a_denial_names_the_setting(project):
    serve = """python3 -c 'import socket; socket.create_server(("127.0.0.1", 0))'"""
    done = project.batch({"write": f"touch {project.bin}/new", "serve": serve})
    assert f'writable = ["{project.bin}"]' in done.tasks["write"]["denied"][0]
    assert 'network = "all"' in done.tasks["serve"]["denied"][0]
