"""Finding the program that a stage really runs, behind variables and launchers such as `uv run` or `npx`.

Only launchers that pass on the arguments, the variables, the folder and the exit code are looked through.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ramet.supervisor.approvals.words import Word
from ramet.supervisor.merge.suites.chain import is_assignment


class _Launcher(NamedTuple):
    with_value: str = ""  # its options that take the next word
    refused: str = ""  # its options that change the folder or the variables, or that run a shell
    operands: int = 0  # the words that stand between its options and the program


_UV = _Launcher(
    with_value="--with -w --with-editable --with-requirements --extra --group --no-group --only-group --package "
    "--project --python -p --env-file --from --index --resolution",
    refused="--directory",
)
_NPX = _Launcher(with_value="-p --package", refused="-c --call -w --workspace --workspaces --prefix")
_PYTHON = _Launcher(with_value="-W -X", refused="-c -E -I")
_LAUNCHERS = {
    "env": _Launcher(with_value="-u", refused="- -i --ignore-environment -C --chdir -S --split-string"),
    "cross-env": _Launcher(),
    "exec": _Launcher(refused="-c -a"),
    "time": _Launcher(),
    "nice": _Launcher(with_value="-n"),
    "timeout": _Launcher(with_value="-k -s --kill-after --signal", operands=1),
    "xvfb-run": _Launcher(with_value="-s -n -e -f"),
    "python": _PYTHON,
    "pypy": _PYTHON,
    "coverage run": _Launcher(with_value="--source --rcfile --include --omit --data-file --context"),
    "uv run": _UV,
    "uvx": _UV,
    "poetry run": _Launcher(),
    "pdm run": _Launcher(),
    "pipenv run": _Launcher(),
    "hatch run": _Launcher(),
    "node": _Launcher(with_value="-r --require --import", refused="-e -p --eval --print --run --test"),
    "npx": _NPX,
    "npm exec": _NPX,
    "pnpm exec": _Launcher(refused="-r --recursive -c --shell-mode -F --filter -C --dir"),
    "yarn exec": _Launcher(),
}


@dataclass(frozen=True)
class Call:
    """A simple command, cut at the program that it really runs."""

    program: str  # without its folder
    head: tuple[Word, ...]  # all up to the program, and the program itself
    arguments: tuple[Word, ...]

    @property
    def words(self) -> tuple[Word, ...]:
        return self.head + self.arguments

    def has(self, *options: str) -> bool:
        """Return whether one of the options is among the arguments, with a value or without."""
        return any(option_name(word) in options for word in self.arguments)


def option_name(word: Word) -> str:
    return word.text.partition("=")[0]


def find_call(words: Sequence[Word]) -> Call | None:
    """Return what a simple command runs, or None if that cannot be told."""
    index = 0
    while index < len(words):
        if is_assignment(words[index]):
            index += 1
            continue
        program = re.sub(r"^(python|pypy)[\d.]+$", r"\1", words[index].basename or "")
        with_verb = " ".join([program, *(word.text for word in words[index + 1 : index + 2])])
        name = with_verb if with_verb in _LAUNCHERS else program
        if name not in _LAUNCHERS:
            return Call(program, tuple(words[: index + 1]), tuple(words[index + 1 :]))
        launcher = _LAUNCHERS[name]
        index += len(name.split())
        while index < len(words) and words[index].text.startswith("-"):
            if option_name(words[index]) in launcher.refused.split():
                return None
            index += 2 if words[index].text in launcher.with_value.split() else 1
        index += launcher.operands
    return None
