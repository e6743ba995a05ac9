from ramet.supervisor.git.loose import loose_first_parent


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
