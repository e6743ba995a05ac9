import pytest

from ramet.supervisor.git.blobs import read_new_blobs
from ramet.supervisor.git.command import Git, GitError
from ramet.supervisor.git.loose import loose_first_parent, read_loose


def test_the_parent_of_a_loose_commit_is_read_and_a_packed_one_is_left_to_git(project):
    objects = project.root / ".git/objects"
    parent = project.git("rev-parse", "HEAD")
    commit = project.commit({"new": "1"})
    assert loose_first_parent(objects, commit) == parent
    project.git("gc", "-q")
    assert loose_first_parent(objects, commit) is None


def test_text_that_only_looks_like_a_parent_is_none(project):
    objects = project.root / ".git/objects"
    base = project.git("rev-parse", "HEAD")
    tree = project.git("rev-parse", "HEAD^{tree}")
    text = f"tree {tree}\nparent {base}\n"
    orphan = project.git("commit-tree", "-m", text, tree)
    assert loose_first_parent(objects, orphan) is None
    (project.top / "blob").write_text(text)
    blob = project.git("hash-object", "-w", project.top / "blob")
    assert loose_first_parent(objects, blob) is None


def test_blobs_are_read_whole_whether_they_are_small_large_or_packed(project):
    objects = project.root / ".git/objects"
    files = {"packed": "old\n", "small": "a\0b\n", "empty": "", "large": "line\n" * 100_000}
    project.commit({"packed": files["packed"]})
    project.git("gc", "-q")
    project.commit(files)
    blobs = {name: project.git("rev-parse", f"HEAD:{name}") for name in files}
    assert {name for name in files if read_loose(objects, b"blob", blobs[name]) is not None} == {"small", "empty"}
    found = read_new_blobs(Git(project.root), objects, blobs.values(), b"".join)
    assert found == {blobs[name]: text.encode() for name, text in files.items()}


def test_a_loose_blob_that_is_cut_short_is_an_error(project):
    objects = project.root / ".git/objects"
    project.commit({"new": "some text\n"})
    blob = project.git("rev-parse", "HEAD:new")
    stored = objects / blob[:2] / blob[2:]
    stored.chmod(0o644)
    stored.write_bytes(stored.read_bytes()[:-8])
    with pytest.raises(GitError):
        read_new_blobs(Git(project.root), objects, [blob], b"".join)
