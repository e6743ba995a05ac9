import os

import pytest

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.load import load_settings
from ramet.supervisor.settings.values import parse_duration


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"XDG_CONFIG_HOME": str(tmp_path / "user")})
    for folder in ("user/ramet", ".ramet"):
        (tmp_path / folder).mkdir(parents=True)
    return tmp_path


def test_each_source_outranks_the_next(root):
    assert load_settings(root, {"jobs": None}).jobs == 16
    (root / "user/ramet/config.toml").write_text("jobs = 1\ncheck = 'make'")
    assert load_settings(root, {}).jobs == 1
    (root / ".ramet/config.toml").write_text("jobs = 2")
    assert load_settings(root, {}).jobs == 2
    os.environ["RAMET_JOBS"] = "3"
    assert load_settings(root, {}).jobs == 3
    assert load_settings(root, {}, {"jobs": 4}).jobs == 4
    assert load_settings(root, {"jobs": "5"}, {"jobs": 4}).jobs == 5
    assert (load_settings(root, {}).check, load_settings(root, {"check": ""}).check) == ("make", None)


def test_variables_hold_every_kind_of_value(root):
    os.environ |= {"RAMET_DIRTY": "on", "RAMET_TIMEOUT": "2m", "RAMET_DEPENDENCIES": "a, b", "RAMET_CHECK": "null"}
    settings = load_settings(root, {})
    assert (settings.dirty, settings.timeout, settings.dependencies, settings.check) == (True, 120, ("a", "b"), "null")
    os.environ["RAMET_JOBS"] = "many"
    with pytest.raises(BadInput, match='RAMET_JOBS must be a whole number, 1 or more, not "many"'):
        load_settings(root, {})


def test_a_repository_cannot_redirect_the_model(root):
    (root / ".ramet/config.toml").write_text("base_url = 'http://127.0.0.1:1/v1'")
    with pytest.raises(BadInput, match="may not set"):
        load_settings(root, {})


def test_a_password_in_the_base_url_is_refused(root):
    with pytest.raises(BadInput, match="no password"):
        load_settings(root, {"base_url": "http://me:pw@127.0.0.1/v1"})


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        ("1.5s", 1.5),
        ("10m", 600),
        ("1h 30m", 5400),
        ("250ms", 0.25),
        ("2 MIN", 120),
        ("", None),
        ("5x", None),
        ("-1s", None),
        ("1h30", None),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds
