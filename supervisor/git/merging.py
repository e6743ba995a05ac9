"""Merging two commits into a tree, without a worktree and without running any program of the user's.

`git merge-tree` takes its attributes from the working files, and runs there the merge drivers and filters that they
name. So it is given a scratch folder for its working files. The first merge has no attributes, and is final unless git
had to merge the content of a file. The attributes of those files are then looked up in the merged tree. If they have
any, these are written into the scratch folder and the merge is made again.

Each of the user's drivers is replaced by one that merges the text and always reports a conflict. The result lists these
files, so that a caller who has a sandbox can run the real driver there.
"""

import os
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from itertools import islice, takewhile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from ramet.supervisor.git.attributes import NO_OTHER_SOURCE, attributes
from ramet.supervisor.git.command import Git

FILE_MODES = ("100644", "100755")
_DEFAULT_MARKER_SIZE = 7
_MERGE_ATTRIBUTES = ("merge", "conflict-marker-size")
_LINE_ENDING_ATTRIBUTES = ("text", "eol", "crlf")
# Git merges as text if it knows no driver of the given name.
_NO_PERSONAL_ATTRIBUTES = ("-c", f"core.attributesFile={os.devnull}", "-c", "merge.default=ramet-no-driver")
_DRIVER_KEY = re.compile(r"merge\.(.*)\.driver")
_FILTER_KEY = re.compile(r"filter\..*\.(clean|smudge|process|required)")
# These are kinds of message. Unlike their wording, git keeps them the same.
_CONTENT_MERGED = "Auto-merging"
_CONTENT_CONFLICT = "CONFLICT (contents)"


class Conflict(Struct, frozen=True):
    """Git's account of one conflict."""

    paths: tuple[str, ...]
    kind: str
    text: str


class ContentConflict(Struct, frozen=True, kw_only=True):
    """A file that conflicts in its content alone, and not in its name or its mode."""

    path: str
    mode: str
    base: str | None  # the common ancestor's blob, unless both sides added the file
    blobs: Mapping[str, str]  # each side's blob, by that side's commit


class DriverFile(ContentConflict, frozen=True, kw_only=True):
    """A file that conflicts only because its merge driver has not been run."""

    driver: str
    command: str  # as the user configured it, with its placeholders
    marker_size: int


class Merged(Struct, frozen=True):
    """The result of merging two commits."""

    tree: str  # with conflict markers, if there are conflicts
    conflicts: tuple[str, ...]
    clean: bool
    accounts: tuple[Conflict, ...] = ()
    for_drivers: tuple[DriverFile, ...] = ()
    without_drivers: tuple[ContentConflict, ...] = ()  # no attribute says how these are to be merged
    # The mode and the blob of each version of what git could not merge, by path and by stage in an index.
    stages: Mapping[str, Mapping[str, tuple[str, str]]] = {}

    @property
    def explanation(self) -> str:
        """What is known about the conflicts, mostly in git's own words."""
        return "".join(account.text for account in self.accounts)

    def resolved(self, paths: Collection[str], tree: str) -> "Merged":
        """Return this merge with `tree` in place of its own, in which these paths no longer conflict."""
        done = set(paths)
        conflicts = tuple(path for path in self.conflicts if path not in done)
        accounts = tuple(account for account in self.accounts if done.isdisjoint(account.paths))
        return replace(
            self,
            tree=tree,
            conflicts=conflicts,
            clean=not conflicts and not accounts,
            accounts=accounts,
            for_drivers=tuple(file for file in self.for_drivers if file.path not in done),
            without_drivers=tuple(file for file in self.without_drivers if file.path not in done),
        )

    def explained(self, path: str, text: str) -> "Merged":
        """Return this merge with one more remark on the conflict in `path`."""
        return replace(self, accounts=(*self.accounts, Conflict((path,), _CONTENT_CONFLICT, f"{text}\n")))


class _Report(Struct, frozen=True):
    """All that one run of `git merge-tree` says."""

    merged: Merged
    content_merged: set[str]


def merge_commits(
    git: Git, common: Path, config: Mapping[str, str], ours: str, theirs: str, *, show_base: bool = False
) -> Merged:
    """Merge two commits, given by their ids, in the repository whose common git directory is `common`."""
    style = ("-c", f"merge.conflictStyle={'zdiff3' if show_base else 'merge'}")
    with tempfile.TemporaryDirectory(prefix="ramet-") as scratch:
        merger = _Merger(git, common, Path(scratch), ours, theirs)
        # No option turns this file off, so even the first merge may meet a driver.
        if (common / "info" / "attributes").exists():
            merger.disarm()
        report = merger.run(*style, "-c", "merge.renormalize=false")
        if not report.content_merged:
            return report.merged
        wanted = _attributes_for_merging(git, config, report)
        commands = {}
        if any(wanted.values()):
            commands = merger.disarm()
            Path(scratch, ".gitattributes").write_bytes(_attributes_file(wanted))
            report = merger.run(*style)
    for_drivers = []
    without_drivers = []
    for file in _content_conflicts(report, ours, theirs):
        values = wanted.get(file.path, {})
        driver = values.get("merge")
        if driver is None:
            without_drivers.append(file)
        elif driver in commands:
            size = marker_size(values)
            for_drivers.append(DriverFile(**asdict(file), driver=driver, command=commands[driver], marker_size=size))
    return replace(report.merged, for_drivers=tuple(for_drivers), without_drivers=tuple(without_drivers))


def marker_size(values: Mapping[str, str]) -> int:
    """Return the length of the conflict markers in a file that has these attributes."""
    size = values.get("conflict-marker-size", "")
    return int(size) if re.fullmatch(r"0*[1-9][0-9]{0,8}", size) else _DEFAULT_MARKER_SIZE


class _Merger:
    """Runs `git merge-tree` on two commits, in a scratch folder."""

    def __init__(self, git: Git, common: Path, scratch: Path, ours: str, theirs: str) -> None:
        self._git = git
        self._place = ("-C", str(scratch), f"--git-dir={common}", "--work-tree=.")
        self._sides = (ours, theirs)
        self._overrides: list[str] = []
        self._env = {
            "GIT_INDEX_FILE": str(scratch / "no-index"),
            "GIT_ATTR_NOSYSTEM": "1",
            "RAMET_DRIVER": f"git merge-file -q --marker-size=%L -L {ours} -L base -L {theirs} %A %O %B; exit 1",
            "RAMET_FILTER": "",
        }

    def disarm(self) -> dict[str, str]:
        """Keep later merges from running the user's drivers and filters. Return each driver's command, by name."""
        commands = {}
        self._overrides = []
        # The configuration is read afresh, since a driver may have been added while the session ran.
        for entry in self._git(*self._place, "config", "--list", "-z").fields:
            key, _, value = entry.partition("\n")
            # Unlike -c, this option allows an equals sign in a name.
            if driver := _DRIVER_KEY.fullmatch(key):
                commands[driver[1]] = value
                self._overrides.append(f"--config-env={key}=RAMET_DRIVER")
            elif _FILTER_KEY.fullmatch(key):
                self._overrides.append(f"--config-env={key}=RAMET_FILTER")
        return commands

    def run(self, *options: str) -> _Report:
        before = (*self._place, *NO_OTHER_SOURCE, *_NO_PERSONAL_ATTRIBUTES, *self._overrides, *options)
        command = ("merge-tree", "--write-tree", "-z", "--messages", *self._sides)
        answer = self._git(*before, *command, env=self._env, check=False)
        if answer.code not in (0, 1) or not answer.fields:
            raise answer.error(f"git merge-tree failed: {answer.errors}")
        return _read_report(iter(answer.fields), clean=answer.code == 0)


def _read_report(fields: Iterator[str], *, clean: bool) -> _Report:
    """Git prints the tree, the entries that conflict, an empty field, and its messages."""
    tree = next(fields)
    stages: dict[str, dict[str, tuple[str, str]]] = {}
    for entry in takewhile(bool, fields):
        info, path = entry.split("\t", 1)
        mode, blob, stage = info.split()
        stages.setdefault(path, {})[stage] = (mode, blob)
    content_merged = set()
    accounts = []
    for number_of_paths in fields:
        *paths, kind, text = islice(fields, int(number_of_paths) + 2)
        if kind == _CONTENT_MERGED:
            content_merged.add(paths[0])
        elif kind.startswith("CONFLICT") and not clean:
            accounts.append(Conflict(tuple(paths), kind, text))
    return _Report(Merged(tree, tuple(stages), clean, tuple(accounts), stages=stages), content_merged)


def _attributes_for_merging(git: Git, config: Mapping[str, str], report: _Report) -> dict[str, dict[str, str]]:
    """Return the attributes that bear on each file whose content is merged."""
    names: tuple[str, ...] = _MERGE_ATTRIBUTES
    if "merge.renormalize" in config:
        names += _LINE_ENDING_ATTRIBUTES
    found = attributes(git, report.merged.tree, report.content_merged, names)
    if default := config.get("merge.default"):
        return {path: {"merge": default} | values for path, values in found.items()}
    return found


def _attributes_file(wanted: Mapping[str, Mapping[str, str]]) -> bytes:
    """Return a `.gitattributes` that gives just these paths just these attributes."""
    lines = []
    for path, values in wanted.items():
        pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", path)
        quoted = re.sub(r'[\\"\x00-\x1f]', lambda found: f"\\{ord(found[0]):03o}", pattern)
        words = [{"set": name, "unset": f"-{name}"}.get(value, f"{name}={value}") for name, value in values.items()]
        lines.append(f'"/{quoted}" {" ".join(words)}\n')
    return os.fsencode("".join(lines))


def _content_conflicts(report: _Report, ours: str, theirs: str) -> Iterator[ContentConflict]:
    """Yield the files whose conflict a new content could resolve. One about a name or a mode is not among them."""
    other_conflicts = [account for account in report.merged.accounts if account.kind != _CONTENT_CONFLICT]
    beyond_content = {path for account in other_conflicts for path in account.paths}
    for path, stages in report.merged.stages.items():
        if path in beyond_content or not {"2", "3"} <= stages.keys():
            continue
        base_mode, base = stages.get("1", ("", ""))
        our_mode, our_blob = stages["2"]
        their_mode, their_blob = stages["3"]
        has_base = base_mode in FILE_MODES
        if our_mode not in FILE_MODES or their_mode not in FILE_MODES or (our_mode != their_mode and not has_base):
            continue
        yield ContentConflict(
            path=path,
            mode=their_mode if our_mode == base_mode else our_mode,
            base=base if has_base else None,
            blobs={ours: our_blob, theirs: their_blob},
        )
