"""Which entries `caches` takes, and which trees may build on the base's products."""

import pytest

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.build_inputs import BuildInputs, find_inputs
from ramet.supervisor.worktrees.cache_setting import check_caches
from ramet.supervisor.worktrees.staleness import (
    ABSENT,
    EXECUTABLE,
    PLAIN,
    ChangedFile,
    changed_files,
    doubled_module,
    reason_to_build_cold,
)

INPUTS = BuildInputs(
    included=frozenset({"known.h", "table.c", "stdio.h"}),
    recorded=frozenset({"known.h"}),
    steering=frozenset({"VERSION"}),
)


def judge(project, **settings):
    return check_caches(Repository(project.root), Settings(**settings), "HEAD", [])


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("src", "git tracks"),
        ("src/deep/", "git tracks"),
        ("../build", "not inside the repository"),
        ("/var/build", "not inside the repository"),
        ("~/.cache", "not inside the repository"),
        (".", "not inside the repository"),
        (".git/x", "belongs to git"),
        ("build-*", "is a pattern"),
        ("node_modules/.cache", "overlaps"),
    ],
)
def test_an_entry_that_cannot_be_a_cache_is_refused(project, entry, cause):
    project.commit({"src/deep/a.c": "\n"})
    with pytest.raises(BadInput, match=cause):
        judge(project, caches=(entry,), check="make")


def test_a_command_that_fails_where_the_folder_exists_is_refused(project):
    with pytest.raises(BadInput, match="mkdir -p build"):
        judge(project, caches=("build",), setup="mkdir build && cd build && cmake ..")
    with pytest.raises(BadInput, match='removes "dist"'):
        judge(project, caches=("dist",), check="rm -rf ./dist/; tsc")
    assert judge(project, caches=("build",), check="mkdir -p build; mkdir build/x; rm -rf build/* builds") == []


def test_the_user_hears_of_settings_that_will_not_warm_anything(project):
    assert judge(project, caches=("build", "src/out/"), check="make") == []
    assert "no check or setup" in judge(project, caches=("build",))[0]
    assert "on a cluster" in judge(project, caches=("build",), check="make", cluster="auto")[0]
    assert 'Move "build" to the setting caches' in judge(project, dependencies=("build",))[0]


@pytest.mark.parametrize(
    ("path", "old", "new", "is_cold"),
    [
        ("src/data.json", PLAIN, PLAIN, True),
        ("src/a.c", PLAIN, PLAIN, False),
        ("src/b.c", ABSENT, PLAIN, False),
        ("README.md", PLAIN, PLAIN, False),
        ("src/known.h", PLAIN, PLAIN, False),
        ("src/new.h", ABSENT, PLAIN, False),
        ("src/a.c", PLAIN, ABSENT, True),
        ("src/other.h", PLAIN, PLAIN, True),
        ("src/table.c", PLAIN, PLAIN, True),
        ("include/stdio.h", ABSENT, PLAIN, True),
        ("src/a.c", PLAIN, "120000", True),
        ("library", "160000", "160000", True),
        ("out/build/a.o", ABSENT, PLAIN, True),
        ("out", ABSENT, PLAIN, True),
        ("VERSION", PLAIN, PLAIN, True),
        ("tools/compile", EXECUTABLE, EXECUTABLE, True),
        ("lib/CMakeLists.txt", PLAIN, PLAIN, True),
        ("tsconfig.base.json", PLAIN, PLAIN, True),
        ("Cargo.lock", PLAIN, PLAIN, True),
    ],
)
def test_a_change_that_a_build_tool_could_miss_makes_the_build_cold(path, old, new, is_cold):
    reason = reason_to_build_cold([ChangedFile(path, old, new)], INPUTS, ["out/build"])
    assert (reason is not None) == is_cold


def test_records_of_headers_count_only_if_every_object_has_one(project):
    project.commit({"a.c": '#include "sub/a.h"\n', "Makefile": "V := $(shell cat VERSION)\napp: a.c\n"})
    project.write({"build/a.o": "", "build/a.d": "build/a.o: a.c sub/a.h\n"})

    def inputs():
        return find_inputs(Repository(project.root), "HEAD", ["sh tools/run"], [project.root / "build"])

    assert "a.h" in inputs().included
    assert {"VERSION", "run"} <= inputs().steering
    assert "a.c" not in inputs().steering
    assert "a.h" in inputs().recorded
    project.write({"build/b.o": ""})
    assert not inputs().recorded


@pytest.mark.parametrize(
    ("added", "is_cold"), [("src/a/mod.rs", True), ("src/b.rs", True), ("src/a/inner.rs", False), ("c/mod.rs", False)]
)
def test_a_second_file_for_a_rust_module_builds_cold(project, added, is_cold):
    base = project.commit({"src/a.rs": "", "src/b/mod.rs": ""})
    commit = project.commit({added: ""})
    repo = Repository(project.root)
    assert bool(doubled_module(repo, commit, changed_files(repo, base, commit))) is is_cold
