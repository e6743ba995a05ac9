"""Kill the supervisor with SIGKILL at random times, resume, and verify every session. Run it with `make soak`."""

import argparse
import random
import signal
import tempfile
import time
from pathlib import Path

from ramet.supervisor.worktrees.disk import remove_tree
from support import crashes
from support.project import Project
from support.standin import StandIn


def one_session(top, model, chance, longest):
    """Returns the number of kills that it took."""
    project = Project(top)
    project.init()
    project.commit(crashes.FILES)
    project.env |= {"RAMET_MODEL": "m", "RAMET_BASE_URL": f"{model.url}/v1", "RAMET_CHECK": crashes.CHECK}
    crashes.script(model, project)
    file = project.task_file({"lead": {"prompt": "Lead"}, **crashes.COMMANDS})
    before, kills = project.fingerprint(), 0
    while True:
        recorded, sent = crashes.answered(project), len(model.requests)
        begun = "\n" in project.logs()
        running = project.start(*(["resume"] if begun else ["batch", file]), "--json")
        time.sleep(chance.uniform(0, longest))
        running.process.kill()
        outcome = running.finish()
        crashes.assert_nothing_runs(project)
        crashes.assert_not_asked_again(model.requests[sent:], recorded)
        if outcome.code != -signal.SIGKILL:
            crashes.assert_finished_once(project, outcome, {**crashes.EXPECTED, "tally": "x\ny\nz"})
            assert project.fingerprint() == before
            project.git("fsck", "--strict")
            return kills
        kills += 1
        longest *= 1.02  # so that a slow machine gets there too


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--longest", type=float, default=0.7, help="the most seconds that a supervisor lives")
    options = parser.parse_args()
    chance, model = random.Random(options.seed), StandIn()
    started, kills, sessions = time.monotonic(), 0, 0
    while kills < options.kills:
        top = Path(tempfile.mkdtemp(prefix="ramet-soak-"))
        print(f"{kills} kills so far; the next session is in {top}, which stays if it fails", flush=True)
        kills += one_session(top, model, chance, options.longest)
        sessions += 1
        remove_tree(top)
    assert model.invalid == []
    print(
        f"{kills} kills over {sessions} sessions in {time.monotonic() - started:.0f} s: nothing lost, "
        "doubled or left running"
    )


if __name__ == "__main__":
    main()
