"""The built-in agent's shell and file tools. The sandbox confines all of them alike."""

from __future__ import annotations

import binascii
import os

from ramet.ipc.lean import suppress
from ramet.ipc.messages import EditPreview, PreviewEdit, RunTool, ToolResult
from ramet.worker import edit, textfile
from ramet.worker.clip import KEEP, clipped
from ramet.worker.paths import expand
from ramet.worker.shell import Shell
from ramet.worker.textfile import TextFile, ToolError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_SEARCH_SECONDS = 60
_GIT_SECONDS = 30


class Tools:
    """The tools that a worker can run. A call of any other is refused."""

    def __init__(self, shell: Shell, *, in_place: bool) -> None:
        self._shell = shell
        self._search_scope = ("--no-index", "--exclude-standard") if in_place else ("--untracked",)
        self._table: dict[str, Callable[..., str]] = {
            "shell": self.shell,
            "search": self.search,
            "read_file": read_file,
            "write_file": self.write_file,
            "edit_file": edit_file,
        }

    def run(self, call: RunTool) -> ToolResult:
        """Carry out a call. If it fails, the result tells the model why."""
        tool = self._table.get(call.name)
        if tool is None:
            return ToolResult(_without_surrogates(f"There is no tool named {call.name}."), failed=True)
        try:
            return ToolResult(_without_surrogates(tool(**_with_expanded_path(call.arguments))), failed=False)
        except (ToolError, ValueError) as error:
            return ToolResult(_without_surrogates(str(error)), failed=True)
        except RecursionError:
            return ToolResult("The path has too many folders, one inside another. Use the shell.", failed=True)
        except OSError as error:
            return ToolResult(
                _without_surrogates(f"{call.arguments.get('path', call.name)}: {error.strerror}."), failed=True
            )

    def shell(self, command: str, timeout: float) -> str:
        finished = self._shell.run(["bash", "-c", command], {}, timeout=timeout)
        if finished.stopped or finished.code:
            ending = finished.stopped or f"exit code {finished.code}"
            raise ToolError(f"{finished.output.rstrip()}\n[{ending}]".lstrip("\n"))
        return finished.output or "[no output]"

    def write_file(self, path: str, content: str) -> str:
        report = write_file(path, content)
        if self._shell.run(["git", "check-ignore", "--quiet", "--", path], {}, timeout=_GIT_SECONDS).code == 0:
            report += " Git ignores this path, so it will not be saved or merged unless you `git add --force` it."
        return report

    def search(self, pattern: str, path: str) -> str:
        os.stat(path)  # git would take a missing path for one without matches
        if os.path.relpath(path).split("/")[0] != "..":
            return self._grep(pattern, ".", path, self._search_scope) or "No matches."
        # Git searches only beneath the folder that it runs in.
        folder, name = (path, ".") if os.path.isdir(path) else os.path.split(path)
        found = self._grep(pattern, folder, name, ("--no-index",))
        return f"In {folder}:\n{found}" if found else "No matches."

    def _grep(self, pattern: str, folder: str, path: str, scope: tuple[str, ...]) -> str:
        grep = ["git", "-C", folder, "--literal-pathspecs", "-c", "core.quotePath=false", "grep", *scope, "-n", "-I"]
        # Git may be built without Perl's syntax, and says so only in its message.
        for syntax in ("--perl-regexp", "--extended-regexp"):
            finished = self._shell.run([*grep, syntax, "-e", pattern, "--", path], {}, timeout=_SEARCH_SECONDS)
            if "USE_LIBPCRE" not in finished.output or finished.code == 0:
                break
        if finished.stopped or finished.code > 1:
            raise ToolError(f"The search failed: {finished.stopped or finished.output}")
        return finished.output


def read_file(path: str, offset: int, limit: int) -> str:
    """Return numbered lines from `offset` on, and say how to continue if there are more."""
    lines = edit.split_lines(textfile.load(path).text)
    if not lines:
        return "[empty file]"
    if offset > len(lines):
        raise ToolError(f"{path} has {len(lines)} lines, so offset {offset} is past its end.")
    shown: list[str] = []
    room = 2 * KEEP
    for line in edit.numbered(lines[offset - 1 : offset - 1 + limit], offset):
        room -= len(line) + 1
        if room < 0 and shown:
            break
        shown.append(clipped(line))
    following = offset + len(shown)
    if following <= len(lines):
        shown.append(f"[{len(lines)} lines in all; continue with offset={following}]")
    return "\n".join(shown)


def write_file(path: str, content: str) -> str:
    """Write a file, in the encoding and with the line endings that it had."""
    try:
        before = textfile.load(path)
    except (FileNotFoundError, ToolError):
        before = TextFile("")
    text = edit.with_endings(content, before.text, edit.ending_near(before.text, len(before.text)))
    try:
        data = before._replace(text=text.removeprefix("\ufeff") if before.bom else text).to_bytes()
        note = ""
    except UnicodeEncodeError:
        data = text.encode(errors="replace")
        note = f" It is now UTF-8, since {before.encoding} cannot hold the new text."
    textfile.store(path, data)
    return f"Wrote {len(data)} bytes to {path}.{note}"


def edit_file(path: str, old: str, new: str) -> str:
    """Replace the one occurrence of `old`, and keep every other byte."""
    data, line = _edited(textfile.load(path), path, old, new)
    textfile.store(path, data)
    return f"Edited {path} at line {line}."


def preview_edit(request: PreviewEdit) -> EditPreview:
    """Return the file's fingerprint, and the one that the edit would leave. The file is not changed."""
    now = None
    after = None
    with suppress(ToolError, OSError, ValueError):
        before = textfile.load(expand(request.path))
        now = _fingerprint(before.to_bytes())
        edited, _ = _edited(before, request.path, request.old, request.new)
        after = _fingerprint(edited)
    return EditPreview(now, after)


def _with_expanded_path(arguments: dict[str, object]) -> dict[str, object]:
    path = arguments.get("path")
    if isinstance(path, str):
        return {**arguments, "path": expand(path)}
    return arguments


def _edited(before: TextFile, path: str, old: str, new: str) -> tuple[bytes, int]:
    try:
        text, line = edit.replace_once(before.text, old, new)
        return before._replace(text=text).to_bytes(), line
    except UnicodeEncodeError as error:
        missing = error.object[error.start]
        raise ToolError(f"{path} is unchanged: its encoding, {before.encoding}, has no {missing!r}.") from None
    except ToolError as error:
        raise ToolError(clipped(f"{path} is unchanged: {error}")) from None


def _fingerprint(data: bytes) -> str:
    # It only has to tell two known versions apart, and `hashlib` would load OpenSSL into every worker.
    return f"{len(data)}:{binascii.crc32(data):08x}"


def _without_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()
