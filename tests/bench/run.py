"""`make bench`: every figure of docs/performance.md, beside its baseline. Name parts to run only those."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from bench import baseline, builds, merge_queue, release, repositories
from bench import interface as in_terminal
from bench import model_calls as with_models
from bench import task_cost as one_more_task

from ramet.supervisor.worktrees.disk import remove_tree
from support import project as harness
from support.project import RAMET, Project, marker, processes_with, until
from support.standin import KEY, StandIn, call, shell, write

JOBS = 16
# The baseline takes as long for each task, so on the largest repository it does a tenth of them.
BASELINE_TASKS = {150: 100, 7000: 100, 70_000: 10}
harness.PATIENCE = 1800


def report(measure, found, against, target, met):
    print(f"| {measure} | {found} | {against} | {target} | {'yes' if met else 'NO'} |", flush=True)


@contextmanager
def repository(files):
    project = Project(Path(tempfile.mkdtemp(prefix="ramet-bench-")))
    project.real = True
    try:
        repositories.fill(project, files)
        time.sleep(1)
        project.git("status")
        yield project
    finally:
        project.close()
        remove_tree(project.top)


def timed(action):
    started = time.monotonic()
    action()
    return time.monotonic() - started


def batch(project, tasks, *flags, through=()):
    def run():
        commands = {f"t{number}": f"echo {number} > task-{number}.txt" for number in range(tasks)}
        file = project.task_file(commands)
        running = project.start("batch", file, "--json", f"--jobs={JOBS}", *flags, through=through)
        running.process.wait()  # since `finish` polls only every 50 ms
        done = running.finish()
        assert done.code == 0, done
        assert set(done.states.values()) == {"merged"}, done

    os.sync()
    return timed(run)


def plain(project, files):
    os.sync()
    return baseline.fan_out(project, BASELINE_TASKS[files], JOBS) * 100 / BASELINE_TASKS[files]


def compare(measure, runs, theirs, factor):
    ours = statistics.median(runs)
    report(
        measure,
        f"{ours:.1f} s",
        f"{theirs:.1f} s: {theirs / ours:.1f} times",
        f"{factor} times",
        theirs / ours >= factor,
    )
    return ours


def task_cost():
    with repository(150) as project:
        one_more_task.measure(project, batch, report)


def small():
    with repository(150) as project:
        pairs = [(batch(project, 100), plain(project, 150)) for _ in range(3)]
        compare(
            "100 tasks, 150 files", [ours for ours, _ in pairs], statistics.median(theirs for _, theirs in pairs), 1
        )


def medium():
    with repository(7000) as project:
        runs, copies = ([batch(project, 100, *flags) for _ in range(3)] for flags in ((), ["--worktrees=checkout"]))
        many, theirs = batch(project, 1000), plain(project, 7000)
        hundred = compare("100 tasks, 7,000 files", runs, theirs, 10)
        compare("The same in `checkout` mode", copies, theirs, 4)
        report(
            "1,000 tasks, 7,000 files",
            f"{many:.1f} s",
            f"{many / hundred:.1f} times 100 tasks",
            "13 times at most",
            many <= 13 * hundred,
        )


def large():
    with repository(70_000) as project:
        compare("100 tasks, 70,000 files", [batch(project, 100)], plain(project, 70_000), 54)


def crowd(count=1000):
    """Each agent waits in its fourth call until all are there."""
    model, go = StandIn(), threading.Event()
    look = call("read_file", path="p0/m0/d0/f0.py", limit=5)

    def own_file(request):
        return write(f"{request.objective.split()[1]}.txt", "x")

    model.script("Agent", look, shell("ls p0"), own_file, lambda _: go.wait() and look, "Done.")
    with repository(7000) as project:
        project.env |= {"RAMET_MODEL": "stand-in", "RAMET_BASE_URL": f"{model.url}/v1", "RAMET_API_KEY": KEY}
        started = time.monotonic()
        running = project.start_batch(
            {f"a{n}": {"prompt": f"Agent {n}"} for n in range(count)}, jobs=count, model_timeout="1h"
        )
        until(lambda: time.sleep(0.5) or len(model.requests) >= 4 * count or running.process.poll() is not None)
        top = psutil.Process(running.process.pid)
        memory = sum(process.memory_full_info().pss for process in (top, *top.children(recursive=True))) / count / 2**20
        trees = [path for path in (project.folder(running.session) / "work").iterdir() if path.name.isdigit()]
        disk = int(subprocess.run(["du", "-sck", *trees], capture_output=True).stdout.split()[-2]) * 1.024 / count
        go.set()
        done = running.finish()
        merged = list(done.states.values()).count("merged")
        report(
            f"{count:,} agents at once, 5 calls each",
            f"{merged:,} merged in {time.monotonic() - started:.0f} s",
            "",
            "All",
            merged == count == len(trees),
        )
        report("Memory for each (PSS), with the supervisor", f"{memory:.1f} MiB", "", "5.0 MiB", round(memory, 1) <= 5)
        report("Worktree on disk for each", f"{disk:.0f} KB", "", "100 KB", disk <= 100)
    model.close()


def steering(count=500):
    with repository(7000) as project:
        words = [marker() for _ in range(count)]
        running = project.start_batch({f"t{n}": f"exec sleep {word}" for n, word in enumerate(words)}, jobs=count)

        def sleepers():
            lines = (one.info["cmdline"] or () for one in psutil.process_iter(["cmdline"]))
            return set(words).intersection(word for line in lines for word in line)

        until(lambda: time.sleep(2) or len(sleepers()) == count)

        def seconds(*argv):
            return timed(
                lambda: subprocess.run(argv, cwd=project.root, env=project.env, check=True, stdout=subprocess.DEVNULL)
            )

        for measure, args in ((f"`ps` among {count}", ["ps"]), ("`ramet --help`", ["--help"])):
            # By turns, since a machine's speed drifts.
            pairs = [
                (seconds(RAMET, *args), seconds(sys.executable, "-c", "import trio, rich.console")) for _ in range(15)
            ]
            took, imports = map(statistics.median, zip(*pairs, strict=True))
            against = f"{imports:.2f} s to import trio and rich: {took / imports:.2f} times"
            report(measure, f"{took:.2f} s", against, "1.5 times at most", took <= 1.5 * imports)
        one = seconds(RAMET, "cancel", "t0")
        is_met = one <= 0.34 and not processes_with(words[0])
        report(f"`cancel` of one among {count}", f"{one:.2f} s", "", "0.34 s", is_met)
        everyone = seconds(RAMET, "cancel", "--all")
        report(f"`cancel` of all {count}", f"{everyone:.1f} s", "", "5 s", everyone <= 5 and not sleepers())
        running.finish()


def pre_emption():
    with repository(7000) as project:
        tasks = {f"t{n}": f"for f in p0/m0/*/*; do echo {n} >> $f; done; hold {n}" for n in range(100)}
        running = project.start_batch(tasks, "--checkpoint", str(project.top / "checkpoint"))
        for number in range(JOBS):
            running.prints(f"holding {number}")
        took = timed(lambda: os.kill(running.process.pid, signal.SIGTERM) or running.finish())
        saved = len(project.events(running.session, "work_saved"))
        report(f"SIGTERM with {JOBS} at work and a checkpoint", f"{took:.1f} s", "", "5 s", took <= 5 and saved == JOBS)


def queue():
    def sample(count):
        with repository(150) as project:
            project.write({"rows.txt": "".join(f"{n}\n" for n in range(count))})
            task = {"for_each": {"file": "rows.txt"}, "command": "touch f{item}"}
            return timed(lambda: project.batch({"t": task}, "--limit=100"))

    few, many = sample(10_000), sample(100_000)
    against = f"{few:.0f} s of 10,000: {many / few:.1f} times"
    report("The first 100 of 100,000 tasks", f"{many:.0f} s", against, "10 times at most", many <= 10 * few)


def merging():
    merge_queue.measure(report)


def warm_builds():
    with repository(150) as project:
        builds.measure(project, report)


def model_calls():
    with repository(150) as project:
        with_models.measure(project, report)


def interface():
    in_terminal.keys(repository, report)


def review():
    in_terminal.diffs(repository, report)


def against_release():
    def side_by_side(measure, action, turns):
        found = release.by_turns(action, turns)
        ratios = f"{found.ratio:.2f} times, and {found.cpu_ratio:.2f} times the CPU"
        against = f"{found.release_seconds:.2f} s for {release.RELEASE}: {ratios}"
        report(measure, f"{found.seconds:.2f} s", against, "No slower", found.ratio <= release.NOISE)

    def succeed(project, *args):
        # A wait with a timeout polls every 50 ms, which is a quarter of the time of a short command.
        subprocess.run([harness.RAMET, *args], cwd=project.root, env=project.env, capture_output=True, check=True)

    model = StandIn()
    look = call("read_file", path="p0/m0/d0/f0.py", limit=5)
    model.script("Agent", look, shell("ls p0"), lambda request: write(request.objective.split()[1], "x"), "Done.")
    with repository(150) as project:
        project.env |= {"RAMET_MODEL": "stand-in", "RAMET_BASE_URL": f"{model.url}/v1", "RAMET_API_KEY": KEY}
        agents = project.task_file({f"a{n}": {"prompt": f"Agent {n}"} for n in range(50)})
        side_by_side("One task", partial(batch, project, 1), 20)
        side_by_side("50 agents, 4 calls each", partial(succeed, project, "batch", agents), 10)
        side_by_side("100 tasks, 150 files", partial(batch, project, 100), 8)
        side_by_side("`ps` of 100 tasks", partial(succeed, project, "ps"), 40)
        side_by_side("`ramet --help`", partial(succeed, project, "--help"), 40)
    model.close()
    with repository(7000) as project:
        side_by_side("100 tasks, 7,000 files", partial(batch, project, 100), 6)
    with repository(70_000) as project:
        side_by_side("100 tasks, 70,000 files", partial(batch, project, 100), 4)


PARTS = (
    task_cost,
    small,
    medium,
    large,
    crowd,
    steering,
    pre_emption,
    queue,
    merging,
    warm_builds,
    model_calls,
    interface,
    review,
    against_release,
)

if __name__ == "__main__":
    parts = {part.__name__: part for part in PARTS}
    print("| Measure | Ramet | Baseline | Target | Met |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or parts:
        parts[name]()
