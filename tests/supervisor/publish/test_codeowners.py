"""GitHub's rules for CODEOWNERS, and how changed files are grouped by them."""

import pytest

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.publish.codeowners import CodeOwners, read_codeowners
from ramet.supervisor.publish.owner_groups import group_by_owners


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("*", ["a", ".hidden", "a/b/c"], []),
        ("/*", ["a"], ["a/b"]),
        ("/", [], ["a", "a/b"]),
        ("**", ["a", "a/b"], []),
        ("*.js", ["a.js", "x/y/.a.js", "lib.js/index"], ["a.JS", "a.jsx", "ajs"]),
        ("/build/logs/", ["build/logs/a", "build/logs/a/b"], ["build/logs", "x/build/logs/a"]),
        ("docs/*", ["docs/a.md"], ["docs/app/a.md", "x/docs/a.md", "docs"]),
        ("docs/*/", ["docs/app/a.md", "docs/a/b/c"], ["docs/a.md"]),
        ("docs/**", ["docs/a", "docs/a/b"], ["docs", "x/docs/a"]),
        ("docs/**/*", ["docs/a", "docs/a/b"], ["docs"]),
        ("apps/", ["apps/a", "x/apps/a/b"], ["apps", "myapps/a", "Apps/a"]),
        ("**/logs", ["logs", "build/logs/a", "a/b/logs/c/d"], ["logs2/a"]),
        ("/apps/github", ["apps/github", "apps/github/a"], ["apps/github2"]),
        ("a/**/b", ["a/b", "a/x/y/b/c"], ["x/a/b", "a/xb"]),
        ("a**b", ["axb", "ab"], ["a/b"]),
        ("a?c", ["abc"], ["ac", "a/c"]),
        ("/my\\ docs/*.md", ["my docs/a.md"], ["my/a.md"]),
        ("c#/", ["c#/a"], ["c/a"]),
        ("/app/\\[id\\]*/", ["app/[id]/page"], ["app/i/page"]),
        ("a\\*", ["a*"], ["ab"]),
        ("(a|b).+", ["(a|b).+"], ["a.x"]),
    ],
)
def test_patterns(pattern, matched, unmatched):
    rules = CodeOwners(f"{pattern} @ada")
    assert [path for path in matched + unmatched if rules.of(path)] == matched


def test_the_last_match_wins_and_may_have_no_owner():
    rules = CodeOwners(
        "# All\n/late @first\n*\t@All  @org/team #@not\n\n  /apps/ ada@example.com\n/apps/github # nobody\n*.js @js"
    )
    assert rules.of("late") == {"@all", "@org/team"}
    assert rules.of("apps/a") == {"ada@example.com"}
    assert rules.of("apps/github/a") == set()
    assert rules.of("apps/github/a.js") == {"@js"}
    assert not rules.skipped


@pytest.mark.parametrize(
    "line",
    ["!a @b", "[ab] @b", "\\#a @b", "***/a @b", "a bob", "a @b, @c", "a @b/c/d", "a\u00a0@b", "a\\", "[Section]"],
)
def test_an_invalid_line_is_skipped_and_named(line):
    rules = CodeOwners(f"* @all\r\n{line}\r\nz @z")
    assert [rules.of(path) for path in ("a", "#a", "!a", "z")] == [{"@all"}] * 3 + [{"@z"}]
    assert [problem[:7] for problem in rules.skipped] == ["line 2 "]


def test_patterns_that_would_backtrack_for_ever_end():
    rules = CodeOwners(f"{'*a' * 60}b @names\n{'**/a/' * 60}b @folders")
    assert not rules.of("a" * 250)
    assert not rules.of("a/" * 200 + "b-")
    assert rules.of("a/" * 200 + "b") == {"@folders"}


def test_the_first_place_counts_unless_it_is_no_file(project):
    repo = Repository(project.root)
    project.commit({".github/CODEOWNERS/inside": "* @folder", "docs/CODEOWNERS": "\ufeff/a @docs\r\n"})
    path, rules = read_codeowners(repo, "HEAD", "main")
    assert path == "docs/CODEOWNERS"
    assert rules.of("a") == {"@docs"}
    project.commit({"CODEOWNERS": "#" * (3 << 20)})
    with pytest.raises(BadInput, match=r"^CODEOWNERS on main is not under 3 MB"):
        read_codeowners(repo, "HEAD", "main")


def grouped(changed, renamed=None, removed=(), unchanged=()):
    rules = CodeOwners("/a/ @a\n/b/ @b\n/ab/ @b @a\n/c/ @c\n*.lock @locks")
    existing = {*changed, *unchanged} - set(removed)
    groups = group_by_owners(changed, rules.of, renamed=renamed or {}, removed=removed, existing=existing)
    return {" ".join(group.owners): list(group.paths) for group in groups}


def test_files_are_grouped_by_their_set_of_owners():
    groups = grouped(["x", "b/1", "a/2", "ab/1", "a/1", "y"])
    assert groups == {"@a": ["a/1", "a/2"], "@a @b": ["ab/1"], "@b": ["b/1"], "": ["x", "y"]}


def test_an_old_name_and_a_file_in_the_way_follow_what_replaces_them():
    groups = grouped(["a/1", "a/old", "b/new", "c", "c/1"], renamed={"a/old": "b/new"}, removed=["a/old", "c"])
    assert groups == {"@a": ["a/1"], "@b": ["a/old", "b/new"], "@c": ["c", "c/1"]}


def test_a_lock_file_follows_the_manifests_that_it_is_nearest_to():
    changed = ["Cargo.lock", "a/Cargo.toml", "a/1", "b/Cargo.toml", "c/Cargo.toml", "ab/1", "uv.lock"]
    assert grouped(changed, unchanged=["c/Cargo.lock"]) == {
        "@a @b": ["Cargo.lock", "a/1", "a/Cargo.toml", "ab/1", "b/Cargo.toml"],
        "@c": ["c/Cargo.toml"],
        "@locks": ["uv.lock"],
    }
