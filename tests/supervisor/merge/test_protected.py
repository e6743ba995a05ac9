"""Which paths the patterns of protected files match."""

import glob
import random

import pytest

from ramet.supervisor.merge.protected import matching_paths

SEEDS = range(10)
# Some names begin with others, and some hold characters that have a meaning in patterns.
NAMES = ["ci", "ci2", ".ci", "hooks", "run[1].sh", "run1.sh"]


def random_parts(rng, names):
    return rng.choices(names, k=rng.randint(1, 3))


def in_random_case(rng, text):
    return "".join(rng.choice([letter.lower(), letter.upper()]) for letter in text)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_path_matches_if_it_is_the_protected_one_or_lies_above_or_below_it(seed):
    rng = random.Random(seed)
    for _ in range(500):
        protected = random_parts(rng, NAMES[:4])
        changed = random_parts(rng, NAMES[:4])
        shared = min(len(protected), len(changed))
        spelling = rng.choice(["{}", "./{}", "/{}", "{}/"])
        pattern = in_random_case(rng, spelling.format("/".join(protected)))
        path = in_random_case(rng, "/".join(changed))

        expected = [path] if protected[:shared] == changed[:shared] else []
        assert matching_paths([pattern], [path]) == expected, pattern


@pytest.mark.parametrize("seed", SEEDS)
def test_an_escaped_file_name_matches_itself_and_none_of_its_siblings(seed):
    rng = random.Random(seed)
    folder = "/".join(random_parts(rng, NAMES))
    siblings = [f"{folder}/{name}" for name in NAMES]
    for path in siblings:
        assert matching_paths([glob.escape(path)], siblings) == [path]


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("**/Makefile", "Makefile", True),
        ("**/Makefile", "a/b/Makefile", True),
        ("**/Makefile", "a/Makefile.md", False),
        ("Makefile", "a/Makefile", False),
        ("deploy/*.sh", "deploy/prod/run.sh", True),
        ("deploy/*.sh", "deploy", True),
        ("deploy/*.sh", "deploy/notes.md", False),
        (".woodpecker*", ".woodpecker/build.yml", True),
    ],
)
def test_wildcards(pattern, path, matches):
    assert bool(matching_paths([pattern], [path])) is matches
