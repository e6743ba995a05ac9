"""These are the sessions that a release is made to write. Each has command tasks and agents."""

import shutil

from release.storing import store_repository, store_session
from support.project import matching, until
from support.standin import KEY, WAIT, call, shell, spawn, write

# In overlay mode a worktree is not plain files, and could not be stored.
SETTINGS = {"check": "test ! -e bad", "merge_window": "10ms", "worktrees": "checkout"}


def teach(model):
    """Give the stand-in the agents' scripts, which serve both to record a session and to continue it."""
    model.script("Lead", spawn("child", "Help"), WAIT, shell("cp child.txt lead.txt"), "Done.")
    model.script("Help", write("child.txt", "by the child\n"), "Done.")
    model.script("Read", call("read_file", path="long.txt"), write("read.txt", "by the reader\n"), "Done.")
    model.script("Edit", shell("echo edited >> README.md"), "Done.")
    model.script("Draft", write("draft.txt", "first\n"), "Done.", shell("echo second >> draft.txt"), "Done again.")
    model.script(
        "Work",
        write("early.txt", "before the kill\n"),
        shell("echo ignored > notes.log; echo once >> unsaved.txt; hold agent"),
        shell("cp early.txt late.txt; cp notes.log notes.txt"),
        "Done.",
    )


def record_finished(project, model, target):
    """Record a session that has an agent on each of the three APIs, a child, and an output that needs a blob."""
    project.commit({"long.txt": "a line of a long file\n" * 200})
    del project.env["RAMET_BASE_URL"]
    project.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
    project.env |= {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": KEY}
    tasks = {
        "command": "echo by the command > command.txt",
        "lead": {"prompt": "Lead", "model": "anthropic/stand-in"},
        "reader": {"prompt": "Read", "model": "openai/stand-in"},
        "editor": {"prompt": "Edit", "model": "openai/chat-stand-in", "needs": ["command"]},
    }
    done = project.batch(tasks, model="openai/stand-in", models={"openai/chat-stand-in": {"api": "chat"}}, **SETTINGS)
    assert done.code == 0, done
    store_session(project, done.json["session"], target)


def record_held(project, model, target):
    tasks = {
        "landed": {"command": "echo landed > landed.txt", "review": False},
        "command": "echo by the command > command.txt",
        "agent": {"prompt": "Draft"},
    }
    done = project.batch(tasks, review=True, **SETTINGS)
    assert done.code == 4, done
    store_session(project, done.json["session"], target)


def record_killed(project, model, target):
    running = _start_and_get_half_way(project)
    running.process.kill()
    running.finish()
    store_session(project, running.session, target)


def record_checkpoint(project, model, target):
    saved = project.top / "checkpoint"
    running = _start_and_get_half_way(project, "--checkpoint", str(saved))
    folder = project.folder(running.session)

    def has_caught_up():
        copies = {log: saved / log.relative_to(folder) for log in matching(folder, "**/*.jsonl")}
        return all(copy.exists() and copy.read_bytes() == log.read_bytes() for log, copy in copies.items())

    until(has_caught_up, "the checkpoint to catch up")
    running.process.kill()
    running.finish()
    # The clone that restores a checkpoint has nothing but the user's branch.
    store_repository(project, target, "main")
    # The checkpoint's own .gitignore would keep it out of this repository.
    shutil.copytree(saved, target / "checkpoint", ignore=shutil.ignore_patterns(".gitignore"))


def _start_and_get_half_way(project, *flags):
    """Start a session, and wait until one task has landed, two are in mid-command and one has not begun."""
    tasks = {
        "landed": "echo once >> landed.txt",
        "command": "echo once >> command.txt; hold command",
        "agent": {"prompt": "Work"},
        "waiting": {"command": "cp late.txt waiting.txt", "needs": ["agent"]},
    }
    running = project.start_batch(tasks, *flags, **SETTINGS)
    running.reach("landed", "merged")
    running.prints("holding command")
    work = project.folder(running.session) / "work"
    until(lambda: any(path.read_text() for path in work.glob("*/tree/unsaved.txt")), "the agent's command")
    return running


SCENARIOS = {
    "finished": record_finished,
    "held": record_held,
    "killed": record_killed,
    "checkpoint": record_checkpoint,
}
