"""The shell steps in a project's CI files: GitHub's workflows, GitLab CI, CircleCI and Travis CI.

These files are other people's text. Any value may have any shape, and whatever is not understood is passed over.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from ramet.supervisor.dependencies.documents import Table, at, parse_yaml, string, table
from ramet.supervisor.detection.files import ProjectFiles

_MAX_FILES = 50
_MAX_FILE_LENGTH = 200_000
# YAML's aliases let a small file hold any number of steps.
_MAX_ITEMS = 200
_MAX_STEPS_IN_A_FILE = 500
_GATING_EVENTS = ("push", "pull_request", "merge_group", "workflow_call")
_UNWANTED_JOB = re.compile(r"(?i)deploy|publish|windows")


@dataclass(frozen=True)
class CiStep:
    """A script that CI runs."""

    file: str
    script: str
    folder: str = "."  # as the file gives it


def ci_steps(files: ProjectFiles) -> Iterator[CiStep]:
    """Yield the steps that a change must pass, in the order of the files."""
    for pattern, reader in _READERS.items():
        for name in files.matching(pattern)[:_MAX_FILES]:
            yield from islice(reader(name, _load(files.read(name))), _MAX_STEPS_IN_A_FILE)


def _load(text: str) -> Table:
    if len(text) > _MAX_FILE_LENGTH:
        return {}
    return parse_yaml(text) or {}


def _github(file: str, workflow: Table) -> Iterator[CiStep]:
    events = workflow.get("on")
    if not any(event in _GATING_EVENTS for event in table(events) or _list(events)):
        return
    for job in _jobs(workflow.get("jobs")):
        if _UNWANTED_JOB.search(string(job, "runs-on")) or job.get("continue-on-error") == "true":
            continue
        for step in map(table, _list(job.get("steps"))):
            if step.get("continue-on-error") == "true" or not string(step, "run"):
                continue
            folder = string(step, "working-directory") or _default_folder(job) or _default_folder(workflow)
            yield CiStep(file, string(step, "run"), folder or ".")


def _default_folder(owner: Table) -> str:
    return string(owner, "defaults", "run", "working-directory")


def _gitlab(file: str, pipeline: Table) -> Iterator[CiStep]:
    # Templates are read as jobs are, so `extends` need not be followed.
    for job in _jobs(pipeline):
        is_optional = job.get("allow_failure") == "true" or job.get("when") == "manual"
        if not is_optional and not _UNWANTED_JOB.search(string(job, "stage")):
            yield from _in_one_shell(file, job.get("before_script"), job.get("script"))


def _circleci(file: str, config: Table) -> Iterator[CiStep]:
    for job in [*_jobs(config.get("jobs")), *_jobs(config.get("commands"))]:
        for step in _list(job.get("steps")):
            run = at(step, "run")
            if script := string(run) or string(run, "command"):
                yield CiStep(file, script, string(run, "working_directory") or ".")


def _travis(file: str, config: Table) -> Iterator[CiStep]:
    yield from _in_one_shell(file, config.get("script"))


def _in_one_shell(file: str, *scripts: object) -> Iterator[CiStep]:
    """Yield each line of a job whose lines share a shell. Each starts with the changes of folder that came before."""
    lines = (string(line) for script in scripts for item in _list(script) for line in _list(item))
    moves = ""
    for line in islice(lines, _MAX_ITEMS):
        yield CiStep(file, moves + line)
        if re.match(r"(?:cd|pushd|popd)\b", line):
            moves += f"{line}\n"


def _jobs(value: object) -> list[Table]:
    """Return the jobs of a table, without those that ship the project or run on Windows."""
    named = islice(table(value).items(), _MAX_ITEMS)
    return [table(job) for name, job in named if not _UNWANTED_JOB.search(name)]


def _list(value: object) -> list[object]:
    return value[:_MAX_ITEMS] if isinstance(value, list) else [value]


_READERS: dict[str, Callable[[str, Table], Iterator[CiStep]]] = {
    ".github/workflows/*.y*ml": _github,
    ".gitlab-ci.yml": _gitlab,
    ".circleci/config.yml": _circleci,
    ".travis.yml": _travis,
}
