"""Rows of a JUnit report: one for each test that failed."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from ramet.supervisor.errors import BadInput
from ramet.supervisor.junit import BadReport, Case, read_cases
from ramet.supervisor.taskfiles.ids import row_label
from ramet.supervisor.taskfiles.rows import Contents, Row, bounded
from ramet.supervisor.text import one_line

_START_OF_JUNIT = re.compile(r"\s*(<\?xml[^>]*>\s*)?<testsuites?[\s>/]")
# This matches `src/a.py:12`, and Python's `"src/a.py", line 12`.
_PLACE = re.compile(r"""(?<![^\s("'\[])([^\s("'\[]{1,500}\.\w{1,10})(?::|", line )(\d{1,9})""")
_TEARDOWN = "failed on teardown with"
# In these languages, a test's class name spells the path of its file.
_SUFFIXES_OF_CLASSES = (".py", ".java", ".kt")
_MAX_NESTED_CLASSES = 4


def is_junit(text: str, path: Path) -> bool:
    """Return whether a file is meant as a JUnit report, by its name or else by how it starts."""
    if path.suffix.lower() == ".xml" and text.lstrip().startswith("<"):
        return True
    return bool(_START_OF_JUNIT.match(text))


def junit_rows(text: str, path: Path, root: Path | None, paths: Callable[[], Sequence[str]]) -> Contents:
    """Return a row for each failed test. `paths` lists the repository's files."""
    found: list[Row] = []
    seen = Counter[tuple[str, str]]()
    files = _Files(root, paths)

    def take(case: Case) -> None:
        if found and _is_teardown_of(found[-1], case):
            found[-1].value["output"] += f"\n\n{case.output.strip()}"
            return
        # Tests that passed are counted too, so that a test keeps its id when its namesake is mended.
        key = (case.suite.get("name", ""), case.full_name)
        seen[key] += 1
        if case.failed:
            label = row_label(case.attributes.get("name", ""), [*key, seen[key]])
            found.append(Row(_fields(case, files), line=0, label=label))

    try:
        is_explained = read_cases(text.lstrip(), take)
    except BadReport as error:
        raise BadInput(
            f"{path}: not a valid JUnit report: {one_line(str(error), 200)}. Give one report, as the runner wrote it."
        ) from None
    notices = []
    if not is_explained:
        complaint = f"{path} tells of a failure that is no test's, so no task can be made of it."
        if not found:
            raise BadInput(f"{complaint} See the runner's output.")
        notices.append(complaint)
    if not seen:
        notices.append(f"{path} holds no tests at all. See whether the runner found any.")
    return Contents(bounded(found, path), notices)


def _is_teardown_of(row: Row, case: Case) -> bool:
    """Return whether the case repeats the row's test, as pytest does when both a test and its teardown fail."""
    if not case.message.startswith(_TEARDOWN) or row.value["test"] != case.full_name:
        return False
    return _TEARDOWN not in row.value["output"]


class _Files:
    """Finds the files of the repository by the names that runners give them."""

    def __init__(self, root: Path | None, paths: Callable[[], Sequence[str]]) -> None:
        self._root = root
        self._paths = paths

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for path in self._paths():
            by_name[path.rpartition("/")[2]].append(path)
        return by_name

    def find(self, written: str, classname: str) -> str | None:
        """Return the file that is meant, or None if there is none or it could be one of several."""
        written = written.removeprefix("file://").removeprefix(f"{self._root}/").removeprefix("./")
        namesakes = self._by_name.get(written.rpartition("/")[2], [])
        if written in namesakes:
            return written
        # A runner may have run in a folder of the repository, and those of Go and Java leave out all folders.
        candidates = [path for path in namesakes if path.endswith(f"/{written}")]
        if len(candidates) > 1:
            candidates = [path for path in candidates if _belongs_to(PurePosixPath(path), classname)]
        return candidates[0] if len(candidates) == 1 else None

    def of_class(self, classname: str) -> str | None:
        """Return the file that a name such as `tests.test_a.TestB` or `org.app.ATest$Inner` stands for, if any."""
        if "/" in classname:  # This is a package of Go, or the name of a file.
            return None
        module = classname.partition("$")[0]
        for _ in range(_MAX_NESTED_CLASSES + 1):
            for suffix in _SUFFIXES_OF_CLASSES:
                if module and (file := self.find(module.replace(".", "/") + suffix, classname)):
                    return file
            module = module.rpartition(".")[0]
        return None


def _belongs_to(file: PurePosixPath, classname: str) -> bool:
    """Return whether the file is in the Go package, or holds the Java class, of this name."""
    is_in_package = classname.endswith(f"/{file.parent}")
    holds_class = f"/{file.parent}/{file.stem}".endswith("/" + classname.partition("$")[0].replace(".", "/"))
    return is_in_package or holds_class


def _fields(case: Case, files: _Files) -> dict[str, object]:
    output = case.output.strip()
    file, line = _place(case, files)
    return {
        "test": case.full_name,
        "name": case.attributes.get("name"),
        "classname": case.attributes.get("classname"),
        "suite": case.suite.get("name"),
        "file": file,
        "line": line,
        "message": case.message.strip() or output.partition("\n")[0],
        "output": output,
    }


def _place(case: Case, files: _Files) -> tuple[str | None, int | None]:
    """Return the test's file and the line at which it failed. Most runners name them only in the output."""
    classname = case.attributes.get("classname", "")
    stated = case.attributes.get("file") or case.suite.get("file")
    # Vitest gives the file as the class name.
    file = files.find(stated or classname, classname) or stated
    lines: dict[str, int] = {}
    for written, line in _PLACE.findall(case.output):
        if named := files.find(written, classname):
            lines.setdefault(named, int(line))
    if not file:
        # A trace may name the code under test first. A class name may also match a file by chance.
        file = files.of_class(classname)
        if lines and file not in lines:
            file = next(iter(lines))
    if file in lines:
        return file, lines[file]
    stated_line = case.attributes.get("line", "")
    return file, int(stated_line[:9]) if stated_line.isdecimal() else None
