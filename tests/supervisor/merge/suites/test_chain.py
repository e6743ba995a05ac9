"""Cutting a check into stages, and finding the program of each."""

import random
import subprocess

import pytest

from ramet.supervisor.merge.suites.chain import parse_chain
from ramet.supervisor.merge.suites.launchers import find_call

PIECES = [
    "echo a", "false", "true 2>&1", "echo é >/dev/null", "X=1", 'echo "$X;&&" \'#\'', "echo b | cat | cat", "! true",
    "false || echo c", "(exit 3)", "(echo d; false)", "bash -c 'echo \"e\" && exit 4'", "set -e", "echo $?", "exit",
    "{ echo f; false; }", "if false; then :; fi", "echo g \\\n h", "cat <<END\ni\nEND\n:",
    "f() { return 5; }", "echo \\;", "[ -n \"$X\" ]", "echo $(false) j#k", "for x in 1; do false; done",
]  # fmt: skip
SEPARATORS = [" && ", " && ", "&&\n", "; ", "\n", " # note && false\n", " \\\n && ", " || "]


def bash(line):
    done = subprocess.run(["bash", "-c", line], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return done.returncode, done.stdout


def test_a_line_means_the_same_with_a_command_before_each_stage():
    chance = random.Random(1)
    cut = 0
    for _ in range(80):
        line = chance.choice(PIECES)
        for _ in range(chance.randrange(4)):
            line += chance.choice(SEPARATORS) + chance.choice(PIECES)
        chain = parse_chain(line)
        cut += len(list(chain.stages())) > 1
        assert bash(chain.spell(lambda stage: f"{{ :; {stage.text}; }}")) == bash(line), line
    assert cut > 20


def programs(line):
    calls = [find_call(stage.words) for stage in parse_chain(line).stages()]
    return [call.program if call else None for call in calls]


@pytest.mark.parametrize(
    "line",
    [
        "A=1 .venv/bin/pytest -n $(nproc)",
        "python3.12 -W error -m pytest",
        "uv run --with pytest-cov --frozen pytest",
        "poetry run coverage run -m pytest",
        "timeout -k 5 10m env A=b pytest 2>&1",
    ],
)
def test_launchers_are_looked_through(line):
    assert programs(line) == ["pytest"]


@pytest.mark.parametrize(
    "line",
    [
        "uv run --with pytest mypy",
        "python -I -m pytest",
        "env -i pytest",
        "pytest | tee log",
        "pytest || true",
        "pytest > log",
        "pytest & wait",
        "pytest; exit $?",
        "pytest; (exit $?)",
        "docker run image pytest",
        "pytest 'unclosed",
    ],
)
def test_what_could_change_the_meaning_is_left_alone(line):
    assert "pytest" not in programs(line)


def test_a_folder_is_known_until_it_depends_on_a_variable():
    chain = parse_chain("a && (cd x && b) && cd y/z && cd .. && c && cd $D && d")
    folders = {stage.text: stage.folder for stage in chain.stages()}
    assert [folders[name] for name in "abcd"] == [".", "x", "y", None]
