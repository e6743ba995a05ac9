"""Where TypeScript's compiler puts its output, and the record from which it builds incrementally."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass

from ramet.supervisor.detection.files import ProjectFiles

RECORD_ENDING = ".tsbuildinfo"
_CONFIG = re.compile(r"(?:^|/)tsconfig[\w.-]*\.json$")
_MAX_CONFIGS = 100
_MAX_EXTENDED = 10
# A tsconfig.json may have comments and trailing commas, so it is not read as JSON.
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_PATH_OPTION = re.compile(r'"(outDir|declarationDir|rootDir|tsBuildInfoFile)"\s*:\s*"([^"]*)"')
_EXTENDS = re.compile(r'"extends"\s*:\s*("[^"]*"|\[[^][]*\])')
_NO_EMIT = re.compile(r'"noEmit"\s*:\s*true')


@dataclass(frozen=True)
class Build:
    """What the compiler may write for one tsconfig.json."""

    outputs: tuple[str, ...]
    record: str

    def is_among(self, paths: Collection[str]) -> bool:
        """Return whether all of it is there. With the record alone, the compiler would not write the output again."""
        return all(path in paths for path in (*self.outputs, self.record))


def builds(files: ProjectFiles) -> list[Build]:
    """Return the builds that write nothing among the sources."""
    found = []
    for config in sorted(filter(_CONFIG.search, files.paths))[:_MAX_CONFIGS]:
        options = _path_options(files, config)
        if "outDir" in options or _NO_EMIT.search(_text(files, config)):
            outputs = tuple(options[name] for name in ("outDir", "declarationDir") if name in options)
            found.append(Build(outputs, options.get("tsBuildInfoFile") or _usual_record(config, options)))
    return found


def _usual_record(config: str, options: dict[str, str]) -> str:
    record = config.removesuffix(".json") + RECORD_ENDING
    if "outDir" not in options:
        return record
    sources = options.get("rootDir") or posixpath.dirname(config) or "."
    return posixpath.normpath(posixpath.join(options["outDir"], posixpath.relpath(record, sources)))


def _path_options(files: ProjectFiles, config: str) -> dict[str, str]:
    """Return the options that name a path, with those of the extended files. The paths start at the root."""
    options: dict[str, str] = {}
    waiting = [config]
    for _ in range(_MAX_EXTENDED):
        if not waiting:
            break
        file = waiting.pop()
        text = _text(files, file)
        for name, value in _PATH_OPTION.findall(text):
            if value.startswith("${configDir}"):
                options.setdefault(name, _beside(config, value.replace("${configDir}", ".")))
            else:
                options.setdefault(name, _beside(file, value))
        for value in re.findall(r'"(\.[^"]*)"', "".join(_EXTENDS.findall(text))):
            waiting.append(_beside(file, value.removesuffix(".json") + ".json"))
    return options


def _beside(file: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), path))


def _text(files: ProjectFiles, file: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or "", files.read(file))
