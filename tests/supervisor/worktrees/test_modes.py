"""Overlays, and trees that are used again, held to what a fresh checkout and `git add -A` would give."""

import os
import random
import subprocess

import pytest

from ramet.ipc import messages as m
from ramet.sandbox.probe import find_backend
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.local import LocalWorkspace
from ramet.supervisor.worktrees.resources import WorkspaceResources
from ramet.supervisor.worktrees.workspace import WorkspaceOptions
from support.people import needs_overlay

pytestmark = pytest.mark.linux
ROUNDS = int(os.environ.get("ROUNDS", 10))
PATHS = [
    "a",
    "b",
    "d",
    "d/a",
    "d/e",
    "d/e/a",
    "f",
    "f/a",
    "new",
    "new/a",
    "x.log",
    "d/x.log",
    "odd *name",
    "d/.gitignore",
]
STEPS = [
    *("echo $RANDOM$SEED > A", "printf y > A", "mkdir -p A", "rm -rf A", "rm -rf A; mkdir A; touch A/z", "mv A B"),
    *("chmod +x A", "touch A", "rm -rf A; ln -s B A", "echo a > d/.gitignore", "rm -rf A; echo 1 > A"),
    'python3 -c "import os, sys; os.rename(*sys.argv[1:])" A B',
    # By a detour, since what is left of a copy of a folder into itself depends on the order of its inodes.
    "t=$(mktemp -d); cp -r A $t/copy && cp -r $t/copy B",
]
LISTING = (
    "find . -path ./.git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort; git status -s 2>/dev/null"
)


@pytest.fixture(params=["overlay", "checkout", "clones"])
async def resources(request, project, monkeypatch):
    if request.param == "overlay":
        needs_overlay()
    monkeypatch.setattr(os, "environ", project.env)
    base = project.commit(dict.fromkeys(["a", "b", "d/a", "d/e/a", "f/a", "odd *name"], "x"))
    settings = Settings(worktrees=request.param.replace("clones", "checkout"))
    made = WorkspaceResources(
        Repository(project.root),
        await find_backend(project.top),
        SessionFolder(project.state / "s"),
        settings,
        base,
        None,
    )
    made.prepare()
    made.uses_clones = request.param == "clones"  # where the file system cannot clone, `cp` copies
    async with made.launcher.running():
        yield made
    made.clear()
    assert not made.session.work.exists()


async def run(space, command):
    return (await space.sandbox.worker.ask(m.RunCommand(command, {}, stream=False, timeout=None), m.Exited)).output


def script(chance):
    def step():
        a, b = (f"'{chance.choice(PATHS)}'" for _ in "ab")
        return (
            chance.choice(STEPS)
            .replace("$RANDOM$SEED", str(chance.random()))
            .replace(" A", f" {a}")
            .replace(" B", f" {b}")
        )

    return "\n".join(step() for _ in range(chance.randint(1, 6)))


@pytest.mark.slow
async def test_random_edits_are_saved_as_git_would_and_leave_nothing_for_the_next_task(resources, project):
    def in_reference(command):
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=project.top / "reference",
            env=project.env,
            capture_output=True,
            text=True,
            umask=0o022,
        )
        return done.stdout

    commit = resources.base
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        space = LocalWorkspace(resources, str(seed))
        subprocess.run(["rm", "-rf", project.top / "reference"], check=True)
        project.git("clone", "-q", "--shared", "--no-checkout", ".", project.top / "reference")
        in_reference(f"git checkout -q {commit}")
        await space.create(commit)
        assert await run(space, LISTING) == in_reference(LISTING)
        for _ in range(2):
            edits = script(chance)
            await run(space, edits)
            in_reference(edits)
            peeked = await space.peek(m.Snapshot(commit, "Peeked", advance=False, final=False))
            commit = (await space.snapshot(m.Snapshot(commit, "Saved", advance=True, final=False))).commit
            trees = [project.git("rev-parse", f"{one}^{{tree}}") for one in (commit, peeked.commit)]
            assert trees == [in_reference("git add -A; git write-tree").strip()] * 2, (seed, edits)
        edits = script(chance)
        await run(space, edits)
        in_reference(edits)
        if seed % 2:
            await space.stop()  # so that another worker saves it
        commit = (await space.snapshot(m.Snapshot(commit, "Final", advance=False, final=True))).commit
        tree = project.git("rev-parse", f"{commit}^{{tree}}")
        assert tree == in_reference("git add -A; git write-tree").strip(), (seed, edits)
        await space.destroy()
        commit = commit if chance.random() < 0.5 else resources.base


async def test_a_killed_childs_removal_of_a_file_that_the_base_lacks_is_saved(resources, project):
    later = project.commit({"later": "x"})
    space = LocalWorkspace(resources, "1")
    await space.create(later)
    await run(space, "rm later")
    await space.stop()
    saved = await space.snapshot(m.Snapshot(later, "Saved", advance=False, final=True))
    assert project.git("diff", "--name-status", later, saved.commit) == "D\tlater"
    await space.destroy()


async def test_an_edit_of_the_same_size_straight_after_the_checkout_is_saved(resources, project):
    space = LocalWorkspace(resources, "1")
    await space.create(resources.base)
    await run(space, "printf y > a")
    saved = await space.snapshot(m.Snapshot(resources.base, "Saved", advance=False, final=True))
    assert project.show(saved.commit, "a") == "y"
    await space.destroy()


async def test_an_index_that_a_snapshot_hands_to_the_child_has_its_checksum(resources):
    space = LocalWorkspace(resources, "1")
    await space.create(resources.base)
    await run(space, "touch new")
    await space.snapshot(m.Snapshot(resources.base, "Saved", advance=True, final=False))
    assert (await run(space, "tail -c 20 $(git rev-parse --git-path index) | od -An -tx1")).strip("0 \n")
    await space.destroy()


async def test_scans_follow_the_childs_index_and_leave_it_alone(resources):
    reports = []
    space = LocalWorkspace(resources, "1", WorkspaceOptions(on_touched=reports.append))
    await space.create(resources.base)
    worker = space.sandbox.worker
    await worker.ask(m.Watch(resources.base, 1), m.Done)
    describe_index = "stat -c '%i %z' $(git rev-parse --git-path index)"

    async def touched_after(command):
        await worker.ask(m.RunTool("shell", {"command": command, "timeout": 60}), m.ToolResult)
        return reports[-1]

    index = await run(space, describe_index)
    assert await touched_after("printf y > a; touch b") == ["a"]
    assert await touched_after("printf x > a; printf y > b") == ["b"]
    assert await run(space, describe_index) == index
    assert await touched_after("touch x.log; git add -f x.log; git checkout b") == ["x.log"]
    await space.destroy()


async def test_what_git_cannot_see_is_not_left_for_the_next_task_either(resources):
    first = LocalWorkspace(resources, "1")
    second = LocalWorkspace(resources, "2")
    await first.create(resources.base)
    clean = await run(first, LISTING)
    await run(
        first,
        "chmod 400 a; chmod 700 d; mkfifo d/pipe; git init -q f; mv d/e moved;"
        " git update-index --assume-unchanged b; printf z > b",
    )
    await first.destroy()
    await second.create(resources.base)
    assert await run(second, LISTING) == clean
    assert await run(second, "git mv d moved && git status -s") == "R  d/a -> moved/a\nR  d/e/a -> moved/e/a\n"
    await second.destroy()


async def test_a_tree_that_a_crash_left_half_noted_is_not_used_again(resources):
    left = resources.session.work / "1"
    (left / "tree").mkdir(parents=True)
    (left / "index").touch()
    space = LocalWorkspace(resources, "1")
    await space.create(resources.base)
    assert await run(space, "cat a; git status -s") == "x"
    await space.destroy()


@pytest.mark.slow
async def test_a_tree_from_which_little_or_nothing_is_missing_is_whole_for_the_next_task(resources, project):
    listings = set()
    edits = {"touch new": "A\tnew", "rm a; touch new": "D\ta\nA\tnew", "printf y > b": "M\tb", "true": ""}
    for number, (command, changes) in enumerate(edits.items()):
        space = LocalWorkspace(resources, str(number))
        await space.create(resources.base)
        listings.add(await run(space, LISTING.partition("; git status")[0]))
        await run(space, command)
        saved = await space.snapshot(m.Snapshot(resources.base, "Final", advance=False, final=True))
        assert project.git("diff", "--no-renames", "--name-status", resources.base, saved.commit) == changes
        await space.destroy()
    assert len(listings) == 1
