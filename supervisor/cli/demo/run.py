"""Making the demo's repository, and running its batch."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import tomli_w

from ramet.sandbox.interpreter import real_program
from ramet.supervisor.agents import requirements
from ramet.supervisor.cli.demo.features import PLANTED, task_tables
from ramet.supervisor.cli.demo.lessons import lessons
from ramet.supervisor.client.jobs import StartDemo
from ramet.supervisor.client.starting import start_session
from ramet.supervisor.errors import BadInput, Exit
from ramet.supervisor.git.command import Git
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.settings.load import load_settings
from ramet.supervisor.views.presenter import Presenter

_FILES = Path(__file__).parent / "files"


def run_demo(wanted: Path | None, flags: Mapping[str, object], as_json: bool) -> int:
    """Make the game's repository in the folder `wanted`, or in a new one, and run its batch. Return the exit code."""

    def say(lines: list[str]) -> None:
        print("\n".join(lines), file=sys.stderr if as_json else sys.stdout, flush=True)

    # What can be refused is refused before a folder is made.
    Git(Path(__file__).parent).version()
    settings = load_settings(None, flags)
    worker = settings.agent or settings.model
    if worker:
        requirements.require(settings, [requirements.ANY_AGENT])
    python = "python3" if shutil.which("python3") else shlex.quote(str(real_program()))
    repo = _make_repository(_new_folder(wanted), python, agents=bool(worker))
    say(_introduction(repo.root, worker))
    job = StartDemo(file=str(repo.root / "tasks.toml"), flags=dict(flags))
    session = start_session(repo.root, job, Presenter(as_json))
    as_planned = _went_as_planned(session)
    if as_planned:
        say(lessons(repo, session))
    say(_things_to_try(repo.root, python))
    return Exit.OK if as_planned else session.exit


def _introduction(root: Path, worker: str | None) -> list[str]:
    lines = [f"Made Glowworm, a small game, in {root}"]
    if worker:
        lines.append(f"Six agents on {worker} now each build one feature, with the game's tests as the check.")
    else:
        lines += [
            "No model is configured, so no agent runs: the six features are command tasks that each apply a patch.",
            "The sandboxes, worktrees, merges and checks are real. Pass --model or --agent to have agents do the work.",
        ]
    lines += [
        "Two of them add a line at the same place, so one needs a repair.",
        f"A seventh task, {PLANTED}, breaks the game and reports that all tests pass. The queue has to find it.",
    ]
    return lines


def _went_as_planned(session: Session) -> bool:
    if not session.delivered or session.task(PLANTED).state is not State.REJECTED:
        return False
    return all(task.ok for task in session.tasks.values() if task.id != PLANTED)


def _things_to_try(root: Path, python: str) -> list[str]:
    ramet = "ramet" if shutil.which("ramet") else shlex.quote(str(Path(sys.argv[0]).absolute()))
    steps = {
        f"{ramet} diff {PLANTED}": "the work that was kept out",
        f"{ramet} drop keys": "takes one feature out again, through the check",
        f"{ramet} pr --dry-run": "the pull request that Ramet would open",
        f"{ramet} apply": "brings the commits into main",
        f"{python} glowworm.py": "plays the game",
    }
    width = max(len(command) for command in steps)
    commands = [f"  {command:{width}}  # {effect}" for command, effect in steps.items()]
    return ["", "Try it there:", f"  cd {shlex.quote(str(root))}", *commands]


def _new_folder(wanted: Path | None) -> Path:
    if wanted is None:
        return Path(tempfile.mkdtemp(prefix="ramet-demo-"))
    if wanted.exists() and (not wanted.is_dir() or any(wanted.iterdir())):
        raise BadInput(f"{wanted} is in use. Name a new or empty folder.")
    wanted.mkdir(parents=True, exist_ok=True)
    return wanted.absolute()


def _make_repository(folder: Path, python: str, *, agents: bool) -> Repository:
    for source in _FILES.glob("game/*.*"):
        shutil.copyfile(source, folder / source.name)
    if not agents:
        shutil.copytree(_FILES / "patches", folder / ".demo")
    (folder / ".gitignore").write_text("__pycache__/\nreport.xml\n")
    settings = {
        "check": f"{python} run_tests.py",
        "check_report": "report.xml",
        "check_subset": f"{python} run_tests.py {{tests}}",
        "history": "tasks",
    }
    sections = [tomli_w.dumps(settings)]
    sections += [f"[[task]]\n{tomli_w.dumps(table)}" for table in task_tables(agents=agents)]
    (folder / "tasks.toml").write_text("\n".join(sections))
    Git(folder)("init", "--quiet", "--initial-branch=main", "--template=")
    repo = Repository(folder)
    repo.git("add", "--all", "--force")
    first_commit = repo.commit(repo.git("write-tree").text, [], "Add Glowworm")
    repo.swap_ref("HEAD", None, first_commit)
    return repo
