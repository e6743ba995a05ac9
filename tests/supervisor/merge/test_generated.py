"""Which paths the patterns of a `generated` rule match."""

import random

import pytest

from ramet.supervisor.merge.generated import matching_paths
from ramet.supervisor.settings.schema import Generated

SEEDS = range(10)
FOLDERS = ["api", "web", "gen"]
NAMES = ["uv.lock", "uv.lock.bak", "Cargo.lock", "user_pb2.py", "user.py"]


def rule(*patterns):
    return Generated(paths=patterns, command="true")


def random_paths(seed):
    rng = random.Random(seed)
    return ["/".join([*rng.choices(FOLDERS, k=rng.randrange(4)), rng.choice(NAMES)]) for _ in range(300)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("pattern", "is_meant"),
    [
        ("uv.lock", lambda parts: parts[-1] == "uv.lock"),
        ("*.lock", lambda parts: parts[-1].endswith(".lock")),
        ("/uv.lock", lambda parts: parts == ["uv.lock"]),
        ("gen/*", lambda parts: parts[:-1] == ["gen"]),
        ("gen/**", lambda parts: parts[0] == "gen"),
        ("api/**/*_pb2.py", lambda parts: parts[0] == "api" and parts[-1] == "user_pb2.py"),
    ],
)
def test_a_pattern_matches_just_the_paths_that_it_means(seed, pattern, is_meant):
    paths = random_paths(seed)
    expected = [path for path in paths if is_meant(path.split("/"))]
    assert expected
    assert matching_paths([rule(pattern)], paths) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_a_path_that_several_rules_match_is_returned_once(seed):
    paths = sorted(set(random_paths(seed)))
    rules = [rule("uv.lock", "gen/**"), rule("*.lock")]
    expected = [path for path in paths if path.endswith(".lock") or path.startswith("gen/")]
    assert matching_paths(rules, paths) == expected


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("uv.lock", ".hidden/uv.lock", True),
        ("uv.lock", "UV.lock", False),
        ("*.lock", ".terraform.lock", False),
        (".*.lock", ".terraform.lock", True),
        ("gen", "gen/user.py", False),
    ],
)
def test_hidden_names_case_and_folders_are_treated_as_in_a_shell(pattern, path, matches):
    assert bool(matching_paths([rule(pattern)], [path])) is matches
