"""`make bench-cluster`: the figures of docs/clusters.md."""

import sys
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from bench.run import repository

from support.ray_cluster import running_cluster
from support.standin import KEY, StandIn, shell

TASKS, STEPS = 40, 40


def spent(process):
    """CPU seconds of the supervisor itself, and of its git, and Ray's driver or local children."""
    own = process.cpu_times()
    others = own.children_user + own.children_system + sum(sum(child.cpu_times()[:2]) for child in process.children())
    return time.monotonic(), own.user + own.system, others


def measure(project, cluster, tasks, count, flags):
    """One at a time, between a first and a last task that hold the session still."""
    cluster.serve(project)
    chain = {"warm": {"prompt": "Warm"}, "first": {"command": "hold first", "needs": ["warm"]}}
    chain |= {name: task | {"needs": ["first"]} for name, task in tasks.items()}
    running = project.start_batch(chain | {"last": {"command": "hold last", "needs": list(tasks)}}, "--jobs=1", *flags)
    marks = []
    for name in ("first", "last"):
        running.prints(f"holding {name}")
        marks.append(spent(psutil.Process(running.process.pid)))
        project.release(name)
    assert running.finish().code == 0
    return [f"{1000 * (after - before) / count:.0f} ms" for before, after in zip(*marks, strict=True)]


def main():
    model = StandIn()
    model.script("Work", *(shell(f"echo {number} >> notes") for number in range(STEPS)), "Done.")
    model.script("Warm", "Done.")  # which imports the SDK
    commands = {f"t{number}": {"command": f"echo {number} > task-{number}"} for number in range(TASKS)}
    print("| Measure | Where | Time | The supervisor's CPU | Other CPU on its machine |\n|---|---|---|---|---|")
    with running_cluster() as cluster:
        for label, tasks, count in (("A task", commands, TASKS), ("An agent's step", {"a": {"prompt": "Work"}}, STEPS)):
            for where, flags in (("Local", ["--cluster="]), ("Cluster", [])):
                with repository(7000) as project:
                    project.env |= {
                        "RAMET_MODEL": "stand-in",
                        "RAMET_BASE_URL": f"{model.url}/v1",
                        "RAMET_API_KEY": KEY,
                    }
                    print(
                        "|",
                        " | ".join([label, where, *measure(project, cluster, tasks, count, flags)]),
                        "|",
                        flush=True,
                    )
    model.close()


if __name__ == "__main__":
    main()
