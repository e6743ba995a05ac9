"""Reading objects through the one process that serves a whole session."""

import psutil
import pytest

from ramet.supervisor.git.blobs import read_blobs
from ramet.supervisor.git.command import GitError
from ramet.supervisor.git.repository import Repository
from support.project import alive


@pytest.fixture
def repo(project):
    repo = Repository(project.root)
    with repo.git.keeping_processes():
        yield repo


def readers():
    return [child for child in psutil.Process().children() if alive(child) and "cat-file" in child.cmdline()]


def test_one_process_finds_what_was_committed_and_packed_after_it_began(project, repo):
    first = project.git("rev-parse", "HEAD")
    assert repo.parents(first) == ()
    [process] = readers()
    second = project.commit({"new": "1"})
    assert repo.parents(second) == (first,)
    merge = repo.commit(repo.tree(second), [project.commit({"new": "2"}), first], "Merge")
    project.git("update-ref", "refs/heads/merged", merge)
    project.git("gc", "-q")
    assert repo.parents(merge) == (project.git("rev-parse", "HEAD"), first)
    assert repo.tree("HEAD") == project.git("rev-parse", "HEAD^{tree}")
    assert readers() == [process]


def test_text_that_only_looks_like_a_parent_is_none(project, repo):
    tree = project.git("rev-parse", "HEAD^{tree}")
    text = f"tree {tree}\nparent {project.git('rev-parse', 'HEAD')}\n"
    assert repo.parents(project.git("commit-tree", "-m", text, tree)) == ()
    (project.top / "blob").write_text(text)
    with pytest.raises(GitError):
        repo.parents(project.git("hash-object", "-w", project.top / "blob"))


def test_more_blobs_than_a_pipe_holds_are_read_whole_or_in_part(project, repo):
    files = {"packed": "old\n", "binary": "a\0b\n", "empty": "", "large": "line\n" * 500_000}
    project.commit({"packed": files["packed"]})
    project.git("gc", "-q")
    files |= {f"many/{number}": f"{number}\n" * 50 for number in range(1500)}
    project.commit(files)
    blobs = project.git("rev-parse", *(f"HEAD:{name}" for name in files)).split()
    contents = {blob: text.encode() for blob, text in zip(blobs, files.values(), strict=True)}
    beginnings = read_blobs(repo.git, blobs, lambda pieces: next(pieces, b"")[:4])
    assert beginnings == {blob: content[:4] for blob, content in contents.items()}
    assert read_blobs(repo.git, blobs, b"".join) == contents


@pytest.mark.parametrize("harm", ["removed", "cut short"])
def test_a_damaged_blob_is_an_error_that_spoils_no_later_request(project, repo, harm):
    project.commit({"damaged": "some text\n", "whole": "other text\n"})
    damaged, whole = project.git("rev-parse", "HEAD:damaged", "HEAD:whole").split()
    stored = repo.objects / damaged[:2] / damaged[2:]
    content = stored.read_bytes()
    stored.unlink()
    if harm == "cut short":
        stored.write_bytes(content[:-8])
    with pytest.raises(GitError):
        read_blobs(repo.git, [damaged, whole], b"".join)
    assert read_blobs(repo.git, [whole], b"".join) == {whole: b"other text\n"}
