"""The usual ways to configure, build and test a project with CMake, Meson or Autotools."""

import re

from ramet.supervisor.detection.candidate import Candidate
from ramet.supervisor.detection.files import ProjectFiles
from ramet.supervisor.detection.languages import Language

BUILD_FOLDERS = ("build", "_build", "builddir", "out")
# Without a number, make starts every compiler at once.
_JOBS = 4
_CMAKE_OPTION_THAT_IS_OFF = re.compile(r'(?im)^[ \t]*option\s*\(\s*(\w+)\s+"[^"]*"\s*(?:OFF|NO|FALSE|0)?\s*\)')
_TURNS_TESTS_ON = re.compile(r"(?i)(?:[a-z0-9]+_)??(?:(?:BUILD|ENABLE|WITH)_?)?(?:UNIT_?)?TEST(?:S|ING)?")
_NEGATION = re.compile(r"(?i)(?:^|_)(?:NO|WITHOUT|DISABLE|SKIP)_")


def candidates(files: ProjectFiles) -> list[Candidate]:
    """Return a candidate for each of these build systems that the project has."""
    found = []
    if "CMakeLists.txt" in files:
        found.append(_cmake(files))
    if "meson.build" in files:
        found.append(_meson(files))
    if "Makefile.am" in files and "configure.ac" in files:
        setup = "./configure" if "configure" in files else "autoreconf --install && ./configure"
        found.append(Candidate(check=f"make -j{_JOBS} check", setup=setup, language=Language.C, source="Makefile.am"))
    return found


def _cmake(files: ProjectFiles) -> Candidate:
    folder = _build_folder(files)
    setup = f"cmake -B {folder}"
    for name in dict.fromkeys(_CMAKE_OPTION_THAT_IS_OFF.findall(files.read("CMakeLists.txt"))):
        if _TURNS_TESTS_ON.fullmatch(name) and not _NEGATION.search(name):
            setup += f" -D{name}=ON"
    # CTest builds nothing, and by default it passes when it finds no tests.
    build = f"cmake --build {folder} -j {_JOBS}"
    test = f"ctest --test-dir {folder} --output-on-failure --no-tests=error"
    return Candidate(check=f"{build} && {test}", setup=setup, language=Language.C, source="CMakeLists.txt")


def _meson(files: ProjectFiles) -> Candidate:
    folder = _build_folder(files)
    setup = f"meson setup {folder}"
    check = f"meson test -C {folder} --print-errorlogs"
    return Candidate(check=check, setup=setup, language=Language.C, source="meson.build")


def _build_folder(files: ProjectFiles) -> str:
    """Return a name that no file of the project has taken, and if possible one that git ignores."""
    taken = {path.partition("/")[0].lower() for path in files.paths}
    free = [name for name in BUILD_FOLDERS if name not in taken] or ["build-ramet"]
    return next((name for name in free if files.ignores_folder(name)), free[0])
