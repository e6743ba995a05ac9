"""Reading declarations from real commits and from a real checkout."""

import pytest

from ramet.supervisor.dependencies.declarations import Declarations
from ramet.supervisor.git.command import Git
from ramet.supervisor.git.repository import Repository

PACKAGE = '{\n"dependencies": {"left": "1"}\n}\n'
FILES = {"package.json": PACKAGE, "package-lock.json": "{\n}\n", "web/package.json": PACKAGE, "web/yarn.lock": "\n"}


def declarations_of(project, files):
    base = project.commit(files)
    return Declarations(Repository(project.root), base, None, []), base


@pytest.fixture
def git_commands(monkeypatch):
    """The names of the git commands that have run."""
    commands = []
    start = Git._start

    def recording(self, args, *rest):
        commands.append(args[0])
        return start(self, args, *rest)

    monkeypatch.setattr(Git, "_start", recording)
    return commands


def test_a_repository_without_manifests_costs_one_listing(project, git_commands):
    declarations, base = declarations_of(project, {"a.c": ""})
    for _ in range(3):
        assert declarations.of_commit(base) == ()
        assert declarations.of_checkout() == ()
    assert git_commands == ["ls-tree"]
    assert not declarations.touched(["a.c", "notes.txt"])
    assert declarations.touched(["new/go.mod"])


def test_other_commits_cost_one_diff_and_the_checkout_none_until_it_changes(project, git_commands):
    declarations, base = declarations_of(project, FILES)
    projects = declarations.of_checkout()
    other = project.commit({"a.js": ""})
    git_commands.clear()
    for _ in range(3):
        assert declarations.of_commit(other) == projects
        assert declarations.of_checkout() == projects
    assert git_commands == ["cat-file", "diff-tree"]

    project.write({"package.json": PACKAGE.replace("1", "2")})
    edited = declarations.of_checkout()
    assert edited != declarations.of_commit(base)
    assert edited == declarations.of_commit(project.commit({"package.json": PACKAGE.replace("1", "2")}))


def test_a_commit_may_refer_to_a_file_that_it_also_adds(project):
    declarations, _ = declarations_of(project, {"requirements.txt": "left\n"})
    first = project.commit({"requirements.txt": "-r more.in\n", "more.in": "left==1\n"})
    second = project.commit({"more.in": "left==2\n"})
    assert "more.in" in declarations.of_commit(first)[0].files
    assert declarations.of_commit(first)[0].key != declarations.of_commit(second)[0].key
    assert declarations.touched(["more.in"])


@pytest.mark.parametrize("setting", ["* text eol=crlf", "*.lock filter=swap", "sparse"])
def test_how_files_are_checked_out_makes_no_difference(project, setting):
    declarations, base = declarations_of(project, FILES)
    if setting == "sparse":
        project.git("sparse-checkout", "set", "other")
        assert not (project.root / "web").exists()
    else:
        project.git("config", "filter.swap.smudge", "tr '\\n' x")
        project.git("config", "filter.swap.clean", "tr x '\\n'")
        project.write({".git/info/attributes": setting})
        for path in FILES:
            (project.root / path).unlink()
        project.git("checkout", ".")
        assert (project.root / "web/yarn.lock").read_bytes() != b"\n"
        for path in FILES:
            (project.root / path).touch()
    before = project.fingerprint()
    assert declarations.of_checkout() == declarations.of_commit(base)
    assert project.fingerprint() == before


def test_untracked_lock_files_and_settings_make_no_difference(project):
    declarations, base = declarations_of(project, {"package.json": PACKAGE})
    project.write({"pnpm-lock.yaml": "a", ".npmrc": "fund=false"})
    assert declarations.of_commit(base)[0].tool == "pnpm"
    assert declarations.of_checkout() == declarations.of_commit(base)


def test_an_install_with_plug_and_play_serves_no_worktree(project):
    declarations, base = declarations_of(project, FILES | {"web/.yarnrc.yml": ""})
    project.write({"web/.pnp.cjs": ""})
    assert [found.tool for found in declarations.of_commit(base)] == ["npm", "yarn"]
    assert [found.tool for found in declarations.of_checkout()] == ["npm"]


def test_a_huge_manifest_is_keyed_by_its_bytes(project):
    declarations, base = declarations_of(project, {"package.json": PACKAGE + " " * (2 << 20)})
    other = project.commit({"package.json": PACKAGE + " " * (3 << 20)})
    assert declarations.of_commit(base)[0].key != declarations.of_commit(other)[0].key
