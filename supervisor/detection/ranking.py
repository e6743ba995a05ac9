"""Choosing among the commands that might test a project.

Commands are grouped by the part of the project that they test: one language in one folder. The part with the most
source files leads, and a part counts double if CI tests its language. Only the leading part's commands can become
the check. A Python project whose tests fail must not end up with the passing tests of its few scripts for browsers.
"""

import posixpath
from collections import defaultdict
from dataclasses import dataclass, replace

from ramet.supervisor.detection import conventions, python
from ramet.supervisor.detection.candidate import Candidate
from ramet.supervisor.detection.ci_commands import CiFindings, read_ci
from ramet.supervisor.detection.files import ProjectFiles
from ramet.supervisor.detection.languages import SIDE_FOLDERS, Language, count_sources
from ramet.supervisor.detection.makefiles import makefile_with

_MANIFESTS = (
    *python.MANIFESTS, "package.json", "Cargo.toml", "go.mod", "pom.xml",
    "build.gradle", "build.gradle.kts", "CMakeLists.txt", "meson.build", "Gemfile", "composer.json", "mix.exs",
    "Package.swift", "settings.gradle", "settings.gradle.kts",
)  # fmt: skip
# The tests of a subfolder can be the check only if it has this share of the source files.
_LEAST_SHARE = 0.2
_MAX_DEPTH = 3
_MAX_FOLDERS = 100

_Part = tuple[str, Language]


@dataclass(frozen=True)
class Ranking:
    """The commands that may test a project."""

    main: tuple[Candidate, ...]  # these test most of it, and the likeliest comes first
    others: tuple[Candidate, ...]  # the likeliest for each other part


def rank_checks(files: ProjectFiles) -> Ranking:
    """Return the commands that the checkout's manifests and CI files suggest."""
    ci = read_ci(files)
    parts = _candidates_by_part(files, ci)
    sizes = {(folder, language): _size(files.inside(folder), language) for folder, language in parts}
    for folder, language in parts:
        if folder and ("", language) in sizes:
            sizes["", language] -= sizes[folder, language]

    def weight(part: _Part) -> int:
        # A part with no source files yet still counts for something.
        return (sizes[part] + 1) * (2 if part[1] in ci.languages else 1)

    ordered = sorted(parts, key=weight, reverse=True)
    least = _LEAST_SHARE * count_sources(files.paths).total()
    leading = next((part for part in ordered if not part[0] or sizes[part] >= least), None)
    return Ranking(
        main=tuple(parts[leading]) if leading else (),
        others=tuple(parts[part][0] for part in ordered if part != leading),
    )


def _size(files: ProjectFiles, language: Language) -> int:
    return count_sources(files.paths)[language]


def _candidates_by_part(files: ProjectFiles, ci: CiFindings) -> dict[_Part, list[Candidate]]:
    found = [*ci.whole, *_usual_commands(files, ci)]
    at_root = {candidate.language for candidate in found if not candidate.folder}
    for folder in _project_folders(files):
        found += [candidate.in_folder(folder) for candidate in _usual_commands(files.inside(folder), ci)]

    parts = _grouped(files, found, at_root)
    for part, commands in _grouped(files, ci.partial, at_root).items():
        # Several such commands are pieces of one suite, and none of them can stand for it.
        if len(commands) == 1:
            (candidate,) = commands.values()
            parts[part].setdefault(candidate.check, candidate)
    return {part: list(commands.values()) for part, commands in parts.items()}


def _grouped(
    files: ProjectFiles, candidates: list[Candidate], at_root: set[Language]
) -> defaultdict[_Part, dict[str, Candidate]]:
    """Return the candidates of each part, by their command. `at_root` are the languages that the root has one for."""
    groups: defaultdict[_Part, dict[str, Candidate]] = defaultdict(dict)
    for candidate in candidates:
        language = candidate.language
        if language is Language.OTHER:
            language = _main_language(files.inside(candidate.folder))
        # The root's command is taken to cover the members of its workspace.
        if not candidate.folder or language not in at_root or _stands_alone(files, candidate.folder, language):
            groups[candidate.folder, language].setdefault(candidate.check, replace(candidate, language=language))
    return groups


def _stands_alone(files: ProjectFiles, folder: str, language: Language) -> bool:
    """Return whether a subfolder has a virtualenv of its own, which the root's command would not use."""
    return language is Language.PYTHON and python.own_environment(files.inside(folder)) is not None


def _usual_commands(files: ProjectFiles, ci: CiFindings) -> list[Candidate]:
    found = conventions.candidates(files)
    # Of two build systems, the one that CI calls is the one that is kept working.
    found.sort(key=lambda candidate: not any(program in candidate.check for program in ci.programs))
    language = _main_language(files)
    if language is Language.OTHER and found:
        language = found[0].language
    if makefile := makefile_with(files, "test"):
        # A project's own target knows best, but beside CMake or Meson a makefile is a second way to build.
        is_second_way = any(candidate.setup and candidate.language is language for candidate in found)
        position = len(found) if is_second_way else 0
        found.insert(position, Candidate(check="make test", language=language, source=makefile))
    elif language is Language.C and (makefile := makefile_with(files, "check")):
        # In other languages, this name more often stands for the linters.
        found.append(Candidate(check="make check", language=language, source=makefile))
    return found


def _main_language(files: ProjectFiles) -> Language:
    commonest = count_sources(files.paths).most_common(1)
    return commonest[0][0] if commonest else Language.OTHER


def _project_folders(files: ProjectFiles) -> list[str]:
    """Return the subfolders that have a manifest and lie in no other such subfolder, the nearest first."""
    folders = {posixpath.dirname(path) for path in files.paths if posixpath.basename(path) in _MANIFESTS}
    found = []
    for folder in folders - {""}:
        names = folder.split("/")
        if len(names) > _MAX_DEPTH or not SIDE_FOLDERS.isdisjoint(names) or not folder.isprintable():
            continue
        # A manifest deep among the tests belongs to a sample.
        is_sample = len(names) > 1 and not {"test", "tests"}.isdisjoint(names)
        is_nested = any("/".join(names[:depth]) in folders for depth in range(1, len(names)))
        if not is_sample and not is_nested:
            found.append(folder)
    return sorted(found, key=lambda folder: (folder.count("/"), folder))[:_MAX_FOLDERS]
