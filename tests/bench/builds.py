"""A check after an edit to one file of a compiled project, beside the same rebuild and test in the user's checkout."""

import statistics
import subprocess
import time

from support.c_project import TRACKING_HEADERS, check_runs, compiled, part, sources

FILES = 20
FUNCTIONS = 200  # in each file
TURNS = 5
TARGET = 1.5
EDITED = "src/part1.c"


def fill(project):
    files = sources(FILES)
    for number in range(1, FILES):
        files[f"src/part{number}.c"] = part(number) + "".join(function(number, index) for index in range(FUNCTIONS))
    makefile = TRACKING_HEADERS.replace("-MMD", "-MMD -O2")
    project.commit({**files, "Makefile": makefile, ".gitignore": "build/\n"})


def function(number, index):
    return (
        f"unsigned sum{number}_{index}(const unsigned *values, int count) {{\n"
        f"    unsigned sum = {index};\n"
        f"    for (int i = 0; i < count; i++) sum = sum * {2 * index + 3} + (values[i] >> {index % 7});\n"
        "    return sum;\n"
        "}\n"
    )


def edit(turn):
    return f"echo 'int edit{turn};' >> {EDITED}"


def in_the_checkout(project):
    """Return the median time of `make` after an edit, with everything else built."""

    def run(command):
        subprocess.run(["bash", "-c", command], cwd=project.root, env=project.env, check=True, capture_output=True)

    run("make")
    times = []
    for turn in range(TURNS):
        run(edit(turn))
        started = time.monotonic()
        run("make")
        times.append(time.monotonic() - started)
    project.git("checkout", "--", EDITED)
    return statistics.median(times)


def in_checks(project, mode, *, caches, turns):
    """Return the median time of a check of one edit, from its first record to its last, with its worktree."""
    tasks = {}
    for turn in range(turns):
        tasks[f"t{turn}"] = {"command": edit(turn), "needs": list(tasks)[-1:]}
    done = project.batch(tasks, f"--worktrees={mode}", check="make", caches=caches)
    assert set(done.states.values()) == {"merged"}, done
    session = done.json["session"]
    starts = {record["check"]: record["time"] for record in project.events(session, "check_started")}
    base = project.git("rev-parse", "HEAD")
    runs = [run for run in check_runs(project, session) if run["commit"] != base]
    assert [len(compiled(run["output"])) for run in runs] == [1 if caches else FILES] * turns
    return statistics.median(run["time"] - starts[run["check"]] for run in runs)


def measure(project, report):
    fill(project)
    for mode in ("overlay", "checkout"):
        own = in_the_checkout(project)
        warm = in_checks(project, mode, caches=["build"], turns=TURNS)
        cold = in_checks(project, mode, caches=[], turns=1)
        report(
            f"A check after editing one of {FILES} C files, in `{mode}` mode",
            f"{warm:.2f} s, and {cold:.1f} s without `caches`",
            f"{own:.2f} s in the user's checkout: {warm / own:.2f} times",
            f"{TARGET} times at most",
            warm <= TARGET * own,
        )
