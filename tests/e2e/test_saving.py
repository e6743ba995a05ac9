"""No work is lost, whatever a child does with git or with its files."""

import pytest

CASES = {
    "committed": ("touch committed; git add .; git commit -qm mine", {"committed"}),
    "untracked": ("mkdir -p u/v; touch u/v/w", {"u/v/w"}),
    "nested": ("git init -q n; touch n/f n/x.log; git init -q n/m; touch n/m/g", {"n/f", "n/m/g"}),
    "gitlink": (
        "git init -q l; cd l; touch f; git add f; git commit -qm f; cd ..; git add l; git commit -qm l",
        {"l/f"},
    ),
    "unreadable": ("mkdir shut; touch shut/in secret; chmod 0 shut secret", {"shut/in", "secret"}),
    "forced": ("touch kept.log dropped.log; git add -f kept.log", {"kept.log"}),
    "locked": ("touch locked $(git rev-parse --git-path index.lock)", {"locked"}),
    "no-index": ("touch no-index; echo junk > $(git rev-parse --git-path index)", {"no-index"}),
    "orphan": ("git checkout -q --orphan o; touch orphan; git add .; git commit -qm o", {"orphan"}),
    "amended": ("touch amended; git add .; git commit -q --amend -m rewritten", {"amended"}),
    "odd-names": ("touch 'é ü' $'new\\nline' ./-dash", {"é ü", "new\nline", "-dash"}),
    "large": ("mkdir big; for n in $(seq 150); do echo $n > big/$n; done", {f"big/{n}" for n in range(1, 151)}),
    "pycache": ("mkdir __pycache__; touch __pycache__/m.pyc m.py", {"m.py"}),
}


def test_every_kind_of_work_is_saved_and_survives_gc(project):
    done = project.batch({name: command for name, (command, _) in CASES.items()})
    assert done.states == dict.fromkeys(CASES, "merged"), done
    merged = project.files(done.json["branch"])
    project.git("branch", "-D", done.json["branch"])
    project.git("update-ref", "-d", f"refs/ramet/{done.json['session']}/lines/root")
    project.git("gc", "--prune=now")
    assert {name: project.files(done.tasks[name]["commit"]) for name in CASES} == {n: f for n, (_, f) in CASES.items()}
    assert merged == set().union(*(files for _, files in CASES.values()))


def test_stashes_side_branches_and_abandoned_commits_get_refs(project):
    command = """
        touch one; git stash -qu; touch two; git stash -qu
        git checkout -qb side; touch on-side; git add .; git commit -qm side; git checkout -q --detach HEAD~
        touch lost; git add .; git commit -qm lost; git reset -q --hard HEAD~
    """
    done = project.batch({"a": command})
    assert done.states == {"a": "unchanged"}
    project.git("gc", "--prune=now")
    history = project.git("log", "--format=", "--name-only", f"--glob=refs/ramet/{done.json['session']}/extras")
    assert {"one", "two", "on-side", "lost"} <= set(history.split())
    assert project.git("stash", "list") == project.git("branch", "--list", "side") == ""
    assert "refs/heads/side is saved at refs/ramet/" in done.err


def test_children_do_not_share_a_stash(project):
    tasks = {n: f"touch {n}; git stash -qu; hold {n}; git stash list | wc -l; git stash pop >/dev/null" for n in "ab"}
    running = project.start_batch(tasks)
    running.prints("holding a")
    running.prints("holding b")
    project.release("a")
    project.release("b")
    done = running.finish()
    assert [(row["result"].split()[-1], project.files(row["commit"])) for row in done.json["tasks"]] == [
        ("1", {"a"}),
        ("1", {"b"}),
    ]


@pytest.mark.parametrize(
    "command",
    [
        # The edit has the size and the time that the index remembers, and the index is no newer.
        "git config core.trustctime false; touch -t 202001010000 README.md; git update-index --refresh; "
        "echo HELLO > README.md; touch -t 202001010000 README.md $(git rev-parse --git-path index)",
        "git update-index --assume-unchanged README.md; echo HELLO > README.md",
        "git update-index --skip-worktree README.md; echo HELLO > README.md",
    ],
)
@pytest.mark.linux
def test_edits_that_the_index_would_hide_are_found(project, command):
    done = project.batch({"a": command})
    assert project.show(done.json["branch"], "README.md") == "HELLO"


def test_modes_and_symlinks_survive(project):
    done = project.batch({"a": "echo > run; chmod +x run; ln -s /nowhere link; git mv README.md moved"})
    listing = project.git("ls-tree", "--format=%(objectmode) %(path)", done.json["branch"]).splitlines()
    assert listing == ["100644 .gitignore", "120000 link", "100644 moved", "100755 run"]


def test_a_write_inside_a_submodule_is_refused_by_name_and_kept(project):
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/lib")
    project.git("commit", "-qm", "Add a submodule")
    done = project.batch({"inside": "echo x > vendor/lib/patch", "beside": "touch beside"})
    assert done.states == {"inside": "failed", "beside": "merged"}
    assert "submodule vendor/lib" in done.tasks["inside"]["reason"]
    assert project.show(done.tasks["inside"]["ref"], "vendor/lib/patch") == "x"
    assert project.git("ls-tree", done.json["branch"], "vendor/lib").startswith("160000")


def test_when_saving_fails_the_worktree_stays(project):
    done = project.batch({"a": "echo precious > file; rm -rf $(git rev-parse --git-dir)/objects", "b": "touch b"})
    assert done.code == 1
    assert done.states == {"a": "failed", "b": "merged"}
    kept = project.events(done.json["session"], "worktree_kept")[0]["path"]
    assert kept in done.tasks["a"]["reason"]
    assert (project.top / kept / "file").read_text() == "precious\n"


def test_a_commit_that_would_write_into_dot_git_is_not_taken_in(project):
    command = """
        blob=$(echo x | git hash-object -w --stdin)
        inner=$(printf '100644 blob %s\\tconfig\\n' $blob | git mktree)
        outer=$(printf '040000 tree %s\\t.git\\n' $inner | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m bad $outer)
    """
    done = project.batch({"a": command})
    assert done.states == {"a": "failed"}
    assert "hasDotgit" in done.tasks["a"]["reason"]
    project.git("fsck", "--strict")


def test_an_idle_child_does_not_renormalise_line_endings(project):
    project.commit({"windows.txt": b"a\r\n"})
    project.commit({".gitattributes": "*.txt text\n"})
    assert project.batch({"a": "touch windows.txt"}).states == {"a": "unchanged"}


def test_a_file_that_a_git_filter_should_have_handled_is_not_merged(project):
    project.git("config", "filter.secret.clean", "tr a-z n-za-m")
    project.commit({".gitattributes": "*.sec filter=secret\n", "old.sec": "password"})
    done = project.batch(
        {"writes": "echo password > new.sec", "moves": "git mv old.sec moved.sec"}, skip_filters=["secret"]
    )
    assert done.states == {"writes": "failed", "moves": "merged"}
    assert "new.sec" in done.tasks["writes"]["reason"]
    assert "The git filter secret does not run in the sandbox" in done.err
    sly = {
        "declares": "echo '*.key filter=secret' >> .gitattributes; echo password > a.key",
        "removes": "echo password > a.sec; git add -A; git commit -qm Add; git rm -q a.sec; touch other",
    }
    assert project.batch(sly, skip_filters=["secret"]).states == dict.fromkeys(sly, "failed")


@pytest.mark.slow
def test_a_task_that_wrote_only_ignored_files_says_so(project):
    project.write({"node_modules/dependency": ""})
    tasks = {
        "ignored": "echo report > result.log",
        "required": {"command": "touch result.log", "must_change": True},
        "both": "touch kept result.log",
        "tests": "mkdir -p src/__pycache__ .pytest_cache; touch src/__pycache__/a; echo '*' > .pytest_cache/.gitignore",
    }
    done = project.batch(tasks, setup="touch setup.log")
    assert done.states == {"ignored": "unchanged", "required": "failed", "both": "merged", "tests": "unchanged"}, done
    assert "result.log" in done.tasks["required"]["reason"]
    assert done.tasks["ignored"]["ignored"] == ["result.log"]
    assert done.tasks["both"]["ignored"] == []
    assert done.tasks["tests"]["ignored"] == []
    assert "only files that git ignores" in project.ramet("ps").out
