"""A child's scratch folders where there are no mounts. Two plain folders stand for those that macOS gives the user."""

from pathlib import Path

import pytest

from ramet.sandbox import darwin, scratch
from ramet.sandbox.policy import Access, Spec

SPEC = Spec((), Path("/"), {"KEPT": "1"}, ())


@pytest.fixture
def user_folders(tmp_path, monkeypatch):
    folders = (tmp_path / "T", tmp_path / "C")
    for folder in folders:
        folder.mkdir()
    monkeypatch.setattr(darwin, "user_folders", lambda: folders)
    return folders


def test_each_child_gets_system_folders_of_its_own(tmp_path, user_folders):
    with scratch.private_scratch(SPEC, tmp_path / "1") as one, scratch.private_scratch(SPEC, tmp_path / "2") as other:
        suffix = one.env["DIRHELPER_USER_DIR_SUFFIX"]
        assert suffix != other.env["DIRHELPER_USER_DIR_SUFFIX"]
        assert one.env["KEPT"] == "1"
        assert [mount.source for mount in one.mounts] == [folder / suffix for folder in user_folders]
        assert all(mount.source.is_dir() and mount.access is Access.WRITE for mount in one.mounts)


def test_the_xcrun_cache_is_a_copy(tmp_path, user_folders):
    (user_folders[0] / "xcrun_db").write_text("the user's")
    scratch.copy_xcrun_cache(tmp_path)
    own = Path(scratch.variables(tmp_path)["xcrun_db"])
    assert own.read_text() == "the user's"
    assert not own.samefile(user_folders[0] / "xcrun_db")


@pytest.mark.parametrize("left_by_a_crash", [True, False])
def test_a_link_that_is_already_there_is_used_only_if_it_leads_to_the_temp_folder(
    tmp_path, user_folders, left_by_a_crash
):
    with scratch.private_scratch(SPEC, tmp_path) as first:
        link = Path(first.env["TMPDIR"])
    link.symlink_to(tmp_path if left_by_a_crash else tmp_path / "elsewhere")
    try:
        with scratch.private_scratch(SPEC, tmp_path) as second:
            assert second.env["TMPDIR"] == str(link if left_by_a_crash else tmp_path)
    finally:
        link.unlink(missing_ok=True)
