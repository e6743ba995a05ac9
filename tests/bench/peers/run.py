"""`make bench-peers`: one job for Ramet, Claude Code and Codex, and what it costs each of them."""

import argparse
import os
import shutil
import socket
import statistics
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[2]))
from bench import repositories
from bench.peers import meter
from bench.peers.job import CALLS_OF_A_CHILD, NEW_LINE, OLD_LINE, Job, content_of, path_of
from bench.peers.model import StreamingModel
from bench.peers.programs import ClaudeCode, Codex, IsolatedClaudeCode, Ramet, RametWithoutObservers

from ramet.supervisor.worktrees.disk import remove_tree
from support.project import RAMET, Project

FILES = 150
_PEERS = {"claude": ClaudeCode.name, "codex": Codex.name}
_COLUMNS = ("Children", "Program", "Wall", "CPU", "Peak PSS", "Edits", "At once", "Model calls", "Stream events")


class Run(NamedTuple):
    cost: meter.Cost
    job: Job
    events: int
    version: str


@contextmanager
def repository(program, home, children):
    """Make a repository with a module for each child. The program gets its own home, and no setting of the tests'."""
    project = Project(Path(tempfile.mkdtemp(dir=home.parent)))
    try:
        for name, helper in program.helpers().items():
            (project.bin / name).symlink_to(Path(helper).resolve())
        project.env = {name: project.env[name] for name in ("TMPDIR", "LANG", "GIT_CONFIG_NOSYSTEM")}
        project.env |= {"HOME": str(home), "PATH": f"{project.bin}{os.pathsep}{os.defpath}"}
        repositories.fill(project, max(FILES - children, 0))
        project.commit({path_of(child): content_of(child, OLD_LINE) for child in range(children)})
        yield project
    finally:
        remove_tree(project.top)


def run_once(program, home, children):
    """Have the program do the job, and fail unless it has done all of it."""
    job = Job(program, children)
    with repository(program, home, children) as project, StreamingModel(job) as model:
        project.env |= program.variables(model.url)
        cost, printed = meter.measure([program.command, *program.arguments(model.url)], project)
        job.check()
        for child in job.children:
            found = [text.strip() for text in program.results(project, printed, path_of(child))]
            assert content_of(child, NEW_LINE).strip() in found, f"{program.name} lacks the edit of child {child}"
        return Run(cost, job, sum(model.events_sent), program.version(project.env))


def median_run(runs):
    cpu_seconds = statistics.median_low(run.cost.cpu_seconds for run in runs)
    return next(run for run in runs if run.cost.cpu_seconds == cpu_seconds)


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_run(program, run):
    job = run.job
    calls = f"{CALLS_OF_A_CHILD} by each child, {job.lead_calls} by the lead"
    if job.review_calls:
        calls += f", {job.review_calls} by the reviewer"
    print_row(
        len(job.children),
        f"{program.name} ({run.version})",
        f"{run.cost.seconds:.1f} s",
        f"{run.cost.cpu_seconds:.1f} s",
        f"{run.cost.peak_bytes / 2**20:,.0f} MiB",
        "All",
        job.most_at_once,
        calls,
        f"{run.events:,}",
    )


def print_target(children, cpu):
    """Say whether Ramet took less CPU than both peers. `cpu` has the seconds under each program's key."""
    if not {"ramet", *_PEERS} <= cpu.keys():
        return
    met = "met" if cpu["ramet"] < min(cpu[key] for key in _PEERS) else "NOT met"
    ratios = [f"{cpu['ramet'] / cpu[key]:.2f} times {name}'s" for key, name in _PEERS.items()]
    print(f"With {children} children, the target of less CPU than both is {met}: Ramet takes {' and '.join(ratios)}.")


def compare(programs, sizes, turns, top):
    for key, program in programs.items():
        # What a program does only on its first start is not measured.
        (top / key).mkdir()
        run_once(program, top / key, 1)
    print_row(*_COLUMNS)
    print_row(*["---"] * len(_COLUMNS))
    cpu = {children: {} for children in sizes}
    for children in sizes:
        runs = {key: [] for key, program in programs.items() if children <= program.most_children}
        # By turns, since a machine's speed drifts.
        for _ in range(turns):
            for key in runs:
                runs[key].append(run_once(programs[key], top / key, children))
        for key in runs:
            run = median_run(runs[key])
            print_run(programs[key], run)
            cpu[children][key] = run.cost.cpu_seconds
    print()
    for program in programs.values():
        print(f"- {program.name}: {program.leaves_out}")
    print()
    for children in sizes:
        print_target(children, cpu[children])


def chosen_programs(keys, ramet):
    known = {
        "ramet": Ramet(ramet),
        "claude": ClaudeCode(),
        "codex": Codex(),
        "ramet-unreviewed": RametWithoutObservers(ramet),
        "claude-isolated": IsolatedClaudeCode(),
    }
    programs = {}
    for key in keys or known:
        if key not in known:
            sys.exit(f"There is no program {key!r}. Choose from {', '.join(known)}.")
        missing = [name for name, helper in known[key].helpers().items() if helper is None]
        if missing:
            print(f"{known[key].name} is left out. Install {' and '.join(missing)} to measure it.\n")
        else:
            programs[key] = known[key]
    return programs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help="measure only these, such as ramet, claude and codex")
    parser.add_argument("--children", type=int, nargs="+", default=[16, 64], help="the sizes of the job")
    parser.add_argument("--turns", type=int, default=1, help="run each this often, and show the run of median CPU")
    parser.add_argument("--ramet", type=os.path.abspath, default=RAMET, help="the `ramet` command to measure")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("The peers may run only where there is no network. Use `make bench-peers`.")
    if not shutil.which("perf"):
        sys.exit("The CPU time is counted by `perf`. Install it, as Debian's package linux-perf.")
    top = Path(tempfile.mkdtemp(prefix="ramet-bench-"))
    try:
        compare(chosen_programs(options.programs, options.ramet), options.children, options.turns, top)
    finally:
        remove_tree(top)


if __name__ == "__main__":
    main()
