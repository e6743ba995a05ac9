import pytest

from ramet.supervisor.globs import matches


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("src/*.py", "src/a.py"),
        ("[ab]?", "a1"),
        (".*", ".env"),
        ("**/*.py", "a.py"),
        ("**/*.py", "src/deep/a.py"),
        ("src/**", "src/deep/a.py"),
        ("**/.env", "src/.env"),
        ("src/*/", "src/api/"),
    ],
)
def test_a_pattern_matches(pattern, path):
    assert matches(pattern, path)


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("*.py", "src/a.py"),
        ("*.py", "a.PY"),
        ("*", ".env"),
        ("**/*.py", ".venv/a.py"),
        ("src", "src/a.py"),
        ("src/*/", "src/a.py"),
    ],
)
def test_a_pattern_does_not_match(pattern, path):
    assert not matches(pattern, path)
