"""What one more `command` task costs, for the last commit and for the release.

The cost is the difference between a large batch and a small one, so a session's start and end are no part of it. The
CPU time is that of the whole process tree. Processes and syncs are counted in other runs, where there is `strace`.
"""

import re
import shutil
import statistics

from bench import release

# Both batches fill every slot, so they make equally many worktrees.
FEW = 20
MANY = 120
TURNS = 5
_GIT = re.compile(r'execve\("[^"]*/git"')
_SYNC = re.compile(r"\b(?:fsync|fdatasync|syncfs|sync_file_range)\(")
_TRACED = "execve,fsync,fdatasync,syncfs,sync_file_range"


def measure(project, batch, report):
    """`batch(project, tasks)` runs that many tasks, and passes `through` on to the project."""
    ours = []
    theirs = []
    order = [(release.install("HEAD"), ours), (release.install(release.RELEASE), theirs)]
    for _ in range(TURNS):
        for command, costs in order:
            costs.append(_cpu_for_one_more(project, batch, command))
        order.reverse()
    ratio = statistics.median(new / old for new, old in zip(ours, theirs, strict=True))
    report(
        "CPU for one more `command` task",
        f"{statistics.median(ours):.3f} s",
        f"{statistics.median(theirs):.3f} s for {release.RELEASE}: {ratio:.2f} times",
        "Half",
        ratio <= 0.5,
    )
    if not shutil.which("strace"):
        return
    our_counts = _counts_for_one_more(project, batch, release.install("HEAD"))
    their_counts = _counts_for_one_more(project, batch, release.install(release.RELEASE))
    for name, new, old in zip(("Git processes", "Syncs"), our_counts, their_counts, strict=True):
        # Tasks share syncs and moves of the line, so a count varies by about one with the timing of a run.
        report(f"{name} for one more task", f"{new:.1f}", f"{old:.1f} for {release.RELEASE}", "No more", new <= old + 1)


def _cpu_for_one_more(project, batch, command):
    few = release.measure(command, lambda: batch(project, FEW))
    many = release.measure(command, lambda: batch(project, MANY))
    return (many.cpu - few.cpu) / (MANY - FEW)


def _counts_for_one_more(project, batch, command):
    """Return the git processes and the syncs."""
    trace = project.top / "trace"
    strace = ["strace", "--follow-forks", "--seccomp-bpf", "--successful-only", f"--trace={_TRACED}", "-o", trace]
    texts = []
    for tasks in (FEW, MANY):
        with release.using(command):
            batch(project, tasks, through=strace)
        texts.append(trace.read_text(errors="replace"))
    few, many = texts
    return [(len(call.findall(many)) - len(call.findall(few))) / (MANY - FEW) for call in (_GIT, _SYNC)]
