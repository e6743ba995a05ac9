"""The Seatbelt profile, as text and by the decisions that it gives. tests/e2e/test_macos.py runs it on a Mac."""

import dataclasses
import re
from pathlib import Path

import pytest

from ramet.sandbox import policy
from ramet.sandbox.policy import Access, Mount, Spec
from ramet.sandbox.seatbelt import Seatbelt, profile
from support.seatbelt import Profile

STATE = Path("/Users/u/state")
TREE = STATE / 'tree ") (allow default) ("'
OBJECTS = Path("/Users/u/repo/.git/objects")
SPEC = Spec(
    ("bash", "-c", "true"),
    TREE,
    {},
    (Mount(TREE, TREE, Access.WRITE), Mount(OBJECTS, OBJECTS)),
    hidden=(STATE, Path("/Users/u/.ssh"), OBJECTS.parent),
    frozen=(TREE / ".git",),
)


def rules(spec=SPEC):
    """Return the profile's top-level forms, with each parameter replaced by its path."""
    text, parameters = profile(spec)
    forms = []
    depth = 0
    for token in re.findall(r';.*|#?"[^"]*"|[()]|[^\s()]+', text):
        if not token.startswith(";"):
            if depth == 0:
                assert token == "("
                forms.append([])
            if token == "(":
                depth += 1
            elif token == ")":
                depth -= 1
            forms[-1].append(token)
    assert depth == 0
    flat = [" ".join(form).replace("( ", "(").replace(" )", ")") for form in forms]
    return [re.sub(r'\(param "(\w+)"\)', lambda found: f"<{parameters[found[1]]}>", form) for form in flat]


def test_it_denies_by_default_and_its_denials_come_last():
    first, second, third, *rest = rules()
    assert first == "(version 1)"
    assert second == "(deny default)"
    assert third == "(deny process-info* file-link nvram*)"
    verbs = [rule.split()[0] for rule in rest]
    assert verbs == sorted(verbs)
    assert rest[-1] == "(deny appleevent-send lsopen)"


def test_paths_are_parameters_and_never_text():
    program, flag, text, *rest = Seatbelt().command(SPEC, 0)
    assert program == "/usr/bin/sandbox-exec"
    assert flag == "-p"
    assert rest[-4:] == ["--", "bash", "-c", "true"]
    assert "/Users" not in text
    assert {word[2:].partition("=")[0] for word in rest[:-4]} == set(re.findall(r'\(param "(\w+)"\)', text))


def test_only_the_writable_folders_take_writes_and_sockets():
    granted = [rule for rule in rules() if rule.startswith("(allow") and ("<" in rule or "network" in rule)]
    assert granted == [
        f"(allow file-write* file-link (subpath <{TREE}>))",
        f"(allow network-bind network-inbound (local unix-socket (subpath <{TREE}>)))",
        f"(allow network-outbound (remote unix-socket (subpath <{TREE}>)))",
    ]
    assert f"(deny file-write* file-link (subpath <{TREE}/.git>))" in rules()


@pytest.mark.parametrize(("hidden", "spared"), [(STATE, [TREE]), (OBJECTS.parent, [OBJECTS]), ("/Users/u/.ssh", [])])
def test_a_hidden_folder_spares_only_the_childs_own_parts(hidden, spared):
    reading, writing = [rule for rule in rules() if rule.startswith("(deny") and f"(subpath <{hidden}>)" in rule]
    assert reading.startswith("(deny file-read-data (")
    assert writing.startswith("(deny file-read-xattr file-write* file-link file-clone (")
    for rule in (reading, writing):
        assert re.findall(r"require-not \(subpath <(.*?)>", rule) == list(map(str, spared))


@pytest.mark.parametrize(
    "needed", ["signal (target same-sandbox)", "opendirectoryd.libinfo", "ipc-posix-sem", "com.apple.dt.Xcode", '"hw."']
)
def test_ordinary_programs_get_what_they_need(needed):
    assert any(needed in rule for rule in rules() if rule.startswith("(allow"))


def test_it_cannot_move_a_folder():
    with pytest.raises(ValueError, match="cannot show"):
        profile(Spec((), TREE, {}, (Mount(TREE, OBJECTS),)))


def test_the_network_opens_only_as_far_as_the_spec_says():
    def outbound(**changes):
        return [rule for rule in rules(dataclasses.replace(SPEC, **changes)) if "remote ip" in rule]

    assert outbound() == []
    assert outbound(ports=(5432,)) == ['(allow network-outbound (remote ip "localhost:5432"))']
    assert '(remote ip "*:*")' in outbound(whole_network=True)[0]


USER_TEMP = Path("/private/var/folders/ab/cdef/T")
USER_CACHE = USER_TEMP.with_name("C")
WORK = STATE / "sessions/s/work"
OWN = (WORK / "1/tree", WORK / "1/tmp", USER_TEMP / "ramet-1", USER_CACHE / "ramet-1")
CHILD = dataclasses.replace(
    SPEC, cwd=OWN[0], mounts=tuple(Mount(path, path, Access.WRITE) for path in OWN), frozen=(OWN[0] / ".git",)
)
TOUCHING = ("file-read-data", "file-read-xattr", "file-write-data", "file-write-create", "file-link", "file-clone")


@pytest.fixture
def child(monkeypatch):
    monkeypatch.setattr(policy, "user_folders", lambda: (USER_TEMP, USER_CACHE))
    return Profile(CHILD)


@pytest.mark.parametrize("folder", OWN)
def test_a_child_may_do_anything_in_its_folders_but_put_a_link_in_their_place(child, folder):
    for operation in (*TOUCHING, "file-write-unlink"):
        assert child.allows(operation, folder / "file")
    assert not child.allows("file-write-unlink", folder)


@pytest.mark.parametrize(
    "path",
    [
        WORK / "2/tree/file",
        WORK / "2/tmp",
        WORK / "10/tree/file",
        WORK / "1/slot",
        WORK.parent / "session.jsonl",
        USER_TEMP / "ramet-2/file",
        USER_CACHE / "ramet-2/clang",
        USER_TEMP / "xcrun_db",
        Path("/tmp").resolve() / "file",
        Path("/var/tmp").resolve() / "sh-thd-123",
        Path("/Users/u/.ssh/id"),
    ],
    ids=str,
)
def test_nothing_of_a_sibling_and_nothing_shared_can_be_touched(child, path):
    assert [operation for operation in TOUCHING if child.allows(operation, path)] == []


def test_the_folders_above_the_worktree_can_be_listed_and_not_changed(child):
    for parent in CHILD.cwd.parents:
        assert child.allows("file-read-data", parent)
        assert not child.allows("file-write-create", parent / "new")
        assert not child.allows("file-write-unlink", parent)


def test_no_link_or_clone_brings_in_what_is_hidden_or_read_only(child):
    assert not child.allows("file-clone", "/Users/u", vnode_type="DIRECTORY")
    assert not child.allows("file-link", "/Users/u/.zshrc")
    assert not child.allows("file-link", CHILD.cwd / ".git")
    assert child.allows("file-clone", "/Users/u/notes.txt", vnode_type="REGULAR-FILE")
    assert child.allows("file-clone", OWN[1] / "package", vnode_type="DIRECTORY")


def test_only_the_sandboxs_own_processes_can_be_inspected(child):
    assert child.allows("process-info-pidinfo", target="same-sandbox")
    assert not child.allows("process-info-pidinfo", target="others")
    assert not child.allows("sysctl-read", sysctl_name="kern.procargs2.1")


@pytest.mark.parametrize(("command", "allowed"), [(80, False), (110, False), (50, True), (51, True)])
def test_no_fcntl_writes_through_a_read_only_descriptor(child, command, allowed):
    assert child.allows("system-fcntl", fcntl_command=command) == allowed


@pytest.mark.parametrize("operation", ["file-read-data", "file-write-data"])
def test_only_the_childs_own_terminals_are_open(child, operation):
    assert child.allows(operation, "/dev/ttys004", extension="com.apple.sandbox.pty")
    assert not child.allows(operation, "/dev/ttys001")


def test_a_read_only_worktree_takes_here_documents_and_nothing_else():
    reader = Profile(dataclasses.replace(CHILD, read_only=CHILD.cwd))
    assert reader.allows("file-write-create", CHILD.cwd / "sh-thd-1798176120")
    assert not reader.allows("file-write-create", CHILD.cwd / "sh-thd-1.py")
    assert not reader.allows("file-write-unlink", CHILD.cwd / "README.md")
