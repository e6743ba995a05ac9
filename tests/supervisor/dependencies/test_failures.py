"""Whose fault a failed install is, judged on what the real installers printed."""

from pathlib import Path

import pytest

from ramet.supervisor.dependencies import failures
from ramet.supervisor.dependencies.failures import obstacle_in


def captured():
    _, *sections = Path(__file__).with_name("installer_outputs.txt").read_text().split("\n=== ")
    for section in sections:
        heading, _, output = section.partition("\n")
        name, code, expected = heading.split(" | ")
        yield pytest.param(output, int(code), expected, id=name)


@pytest.mark.parametrize(("output", "code", "expected"), list(captured()))
def test_an_installers_output_shows_the_obstacle(output, code, expected):
    obstacle = obstacle_in(output, code)
    if expected == "None":
        assert obstacle is None
    elif expected.isupper():
        assert obstacle == getattr(failures, expected)
    else:
        assert obstacle.what == f"`{expected}` is not installed."


def test_an_install_that_succeeded_met_no_obstacle():
    assert obstacle_in("npm error code E503", 0) is None


def test_what_a_failing_script_prints_is_no_obstacle():
    printed = "Error: connect ECONNREFUSED 127.0.0.1:5432\nbash: line 1: psql: command not found\n"
    assert obstacle_in(printed + "npm error command failed", 127) is None


def test_a_request_that_was_tried_again_is_no_obstacle():
    output = (
        "warning: spurious network error (1 try remaining): [7] Could not connect to server\n"
        "error: no matching package named `absent` found"
    )
    assert obstacle_in(output, 101) is None


def test_a_version_that_looks_like_a_status_is_no_obstacle():
    assert obstacle_in('error: failed to select a version for the requirement `left = "^1.403"`', 101) is None


NO_NETWORK = "WARNING: Retrying (Retry(total=0)) after connection broken by 'NewConnectionError()': /simple/a/\n"


@pytest.mark.parametrize(
    ("what", "expected"),
    [
        ("pip subprocess to install build dependencies", failures.UNREACHABLE),
        ("installing build dependencies for app", failures.UNREACHABLE),
        ("Getting requirements to build wheel", None),
    ],
)
def test_of_pips_subprocesses_only_the_one_that_downloads_can_meet_an_obstacle(what, expected):
    output = f"  error: subprocess-exited-with-error\n\n  \u00d7 {what} did not run successfully.\n      {NO_NETWORK}"
    assert obstacle_in(output, 1) == expected


def test_a_conflict_with_a_constraint_may_be_for_want_of_any_version():
    conflict = "    The user requested a==2\n    The user requested {}a>1\nERROR: ResolutionImpossible: for help"
    assert obstacle_in(NO_NETWORK + conflict.format("(constraint) "), 1) == failures.UNREACHABLE
    assert obstacle_in(NO_NETWORK + conflict.format(""), 1) is None
