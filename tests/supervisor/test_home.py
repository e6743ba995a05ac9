from pathlib import Path

from ramet.supervisor.home import ramet_home, sessions_of


def test_the_most_specific_variable_decides_where_the_state_is(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", "")
    monkeypatch.setenv("RAMET_HOME", "")
    assert ramet_home() == tmp_path / ".local/state/ramet"
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    assert ramet_home() == tmp_path / "state/ramet"
    monkeypatch.setenv("RAMET_HOME", "~/own")
    assert ramet_home() == tmp_path / "own"


def test_repositories_of_the_same_name_get_different_folders():
    one = sessions_of(Path("/one/my app/.git"))
    other = sessions_of(Path("/other/my app/.git"))
    assert one != other
    assert one.name.startswith("my_app-")
    assert other.name.startswith("my_app-")


def test_a_bare_repository_is_named_after_its_own_folder():
    assert sessions_of(Path("/srv/app.git")).name.startswith("app.git-")
