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
