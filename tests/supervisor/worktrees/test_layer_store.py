"""Layers stay within their bound, and none goes while a worktree needs it."""

import os

import pytest
import trio

from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.worktrees.layer_store import LayerStore, remove_unused_layers
from ramet.supervisor.worktrees.layers import Environment, move_into_layer
from ramet.supervisor.worktrees.scrubbing import overwrite_secrets


@pytest.fixture
def session(tmp_path):
    return SessionFolder(tmp_path)


def add(store, name):
    folder = store.begin()
    (folder / "tree" / "file").write_bytes(bytes(100))
    return trio.run(lambda: store.finish(folder, name, paths=("file",), made_at=folder))


def on_disk(session):
    return sorted(path.name for path in session.layers.glob("*"))


def stand_on(session, layer):
    (session.work / "1").mkdir(parents=True)
    Environment(layers=(layer,)).write_to(session.work / "1")


def test_the_least_recently_used_layer_goes_first(session):
    store = LayerStore(session, 250)
    add(store, "a")
    add(store, "b")
    store.get("a")
    add(store, "c")
    assert on_disk(session) == ["a", "c"]
    assert store.get("b") is None


def test_a_layer_that_is_needed_stays_whatever_the_bound(session):
    store = LayerStore(session, 1)
    stand_on(session, add(store, "a"))
    with store.holding("b"):
        for name in "bcd":
            add(store, name)
    assert on_disk(session) == ["a", "b", "d"]


def test_after_a_crash_only_finished_layers_are_found(session):
    store = LayerStore(session, 1000)
    layer = add(store, "a")
    store.begin()
    again = LayerStore(session, 1000)
    again.load()
    assert again.get("a") == layer
    assert on_disk(session) == ["a"]


def test_cleaning_up_spares_the_layers_of_a_kept_worktree(session):
    store = LayerStore(session, 1000)
    stand_on(session, add(store, "a"))
    add(store, "b")
    remove_unused_layers(session)
    assert on_disk(session) == ["a"]


def test_no_link_enters_a_layer(tmp_path):
    for name in ("tree/real", "outside/inner"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "tree/link").symlink_to(tmp_path / "outside")
    move_into_layer(tmp_path / "tree", ("real", "link", "link/inner", "absent"), tmp_path / "layer")
    assert os.listdir(tmp_path / "layer/tree") == ["real"]
    assert (tmp_path / "outside/inner").is_dir()


def test_secrets_are_overwritten_in_place_and_never_through_a_link(tmp_path):
    secret = "token-0123456789"
    (tmp_path / "workspace/cache").mkdir(parents=True)
    log = tmp_path / "workspace/cache/log"
    for file in (log, tmp_path / "users"):
        file.write_text(f"{secret} and {secret}, short")
    log.chmod(0o444)
    (tmp_path / "workspace/link").symlink_to(tmp_path / "users")
    before = log.stat()
    assert overwrite_secrets(tmp_path / "workspace", [secret, "short"], since=0) == [log]
    assert log.read_text() == f"{'x' * 16} and {'x' * 16}, short"
    assert log.stat().st_mode == before.st_mode
    assert log.stat().st_mtime_ns == before.st_mtime_ns
    assert secret in (tmp_path / "users").read_text()
