"""The same fan-out with git alone: a worktree for each task, no sandbox and no log, then one merge after another."""

import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

IDENTITY = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0")


def fan_out(project, tasks, jobs):
    """Returns the seconds taken."""

    def git(folder, *args):
        done = subprocess.run(["git", *IDENTITY, *args], cwd=folder, env=project.env, check=True, capture_output=True)
        return done.stdout.decode().strip()

    def task(number):
        tree = f"{scratch}/{number}"
        with registry:  # `git worktree add` races with itself
            git(project.root, "worktree", "add", "--detach", "--no-checkout", tree)
        git(tree, "reset", "--hard")
        subprocess.run(["bash", "-c", f"echo {number} > task-{number}.txt"], cwd=tree, check=True)
        git(tree, "add", "--all")
        git(tree, "commit", "--message", f"Task {number}")
        commit = git(tree, "rev-parse", "HEAD")
        subprocess.run(["rm", "-rf", tree], check=True)
        with registry:
            git(project.root, "worktree", "prune")
        return commit

    registry, scratch, started = threading.Lock(), tempfile.mkdtemp(dir=project.top), time.monotonic()
    with ThreadPoolExecutor(jobs) as pool:
        commits = list(pool.map(task, range(tasks)))
    git(project.root, "worktree", "add", "--detach", f"{scratch}/result")
    for commit in commits:
        git(f"{scratch}/result", "merge", "--no-ff", "--no-edit", commit)
    assert len(git(f"{scratch}/result", "diff", "--name-only", project.git("rev-parse", "HEAD")).split()) == tasks
    shutil.rmtree(scratch)
    git(project.root, "worktree", "prune")
    return time.monotonic() - started
