"""The Seatbelt profile, as text."""

import dataclasses
import re
from pathlib import Path

import pytest

from ramet.sandbox.policy import Access, Mount, Spec
from ramet.sandbox.seatbelt import Seatbelt, profile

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
    first, second, *rest = rules()
    assert first == "(version 1)"
    assert second == "(deny default)"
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
        f"(allow file-write* (subpath <{TREE}>))",
        f"(allow network-bind network-inbound (local unix-socket (subpath <{TREE}>)))",
        f"(allow network-outbound (remote unix-socket (subpath <{TREE}>)))",
    ]
    assert f"(deny file-write* (subpath <{TREE}/.git>))" in rules()


@pytest.mark.parametrize(("hidden", "spared"), [(STATE, [TREE]), (OBJECTS.parent, [OBJECTS]), ("/Users/u/.ssh", [])])
def test_a_hidden_folder_spares_only_the_childs_own_parts(hidden, spared):
    start = f"(deny file-read-data file-read-xattr file-write* (require-all (subpath <{hidden}>)"
    (rule,) = [rule for rule in rules() if rule.startswith(start)]
    assert re.findall(r"require-not \(subpath <(.*?)>", rule) == list(map(str, spared))


@pytest.mark.parametrize(
    "needed", ["signal (target same-sandbox)", "opendirectoryd.libinfo", "ipc-posix-sem", "xcrun_db", '"hw."']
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
