"""`ramet demo`."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec
import tomli_w

from ramet.sandbox.interpreter import real_program
from ramet.supervisor.agents import requirements
from ramet.supervisor.cli.demo.features import PLANTED, task_tables
from ramet.supervisor.errors import BadInput, Exit
from ramet.supervisor.git.command import Git
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.states import State
from ramet.supervisor.session import prepare, supervisor
from ramet.supervisor.session.origin import find_origin
from ramet.supervisor.settings.load import load_settings
from ramet.supervisor.taskfiles.taskfile import read_task_file
from ramet.supervisor.views.presenter import Presenter

_FILES = Path(__file__).parent / "files"


def run_demo(wanted: Path | None, flags: Mapping[str, object], as_json: bool) -> int:
    def say(text: str) -> None:
        print(text, file=sys.stderr if as_json else sys.stdout, flush=True)

    Git(Path(__file__).parent).version()
    own = load_settings(None, flags)
    worker = own.agent or own.model
    if worker:
        requirements.require(own, [requirements.ANY_AGENT])
    python = "python3" if shutil.which("python3") else shlex.quote(str(real_program()))
    repo = _make_repository(_new_folder(wanted), python, agents=bool(worker))
    say(f"Made Glowworm, a small game, in {repo.root}")
    if worker:
        say(f"Six agents on {worker} now each build one feature, with the game's tests as the check.")
    else:
        say("No model is configured, so no agent runs: the six features are command tasks that each apply a patch.")
        say("The sandboxes, worktrees, merges and checks are real. Pass --model or --agent to have agents do the work.")
    say(f"Two of them add a line at the same place, so one needs a repair. A seventh task, {PLANTED}, breaks the game.")

    contents = read_task_file(repo.root / "tasks.toml")
    settings = msgspec.structs.replace(
        load_settings(None, flags, contents.settings), base=None, apply=False, review=False
    )
    origin = find_origin(repo, settings)
    plan = prepare.plan(repo, settings, origin, "demo", prepare.tasks_of(repo, origin, contents))
    session = supervisor.start(repo, plan, Presenter(as_json))
    as_planned = session.delivered and all(
        task.state is State.REJECTED if task.id == PLANTED else task.ok for task in session.tasks.values()
    )
    if as_planned:
        say(f"\nAs planned: all six features landed, and the check kept {PLANTED} out.")

    ramet = "ramet" if shutil.which("ramet") else shlex.quote(str(Path(sys.argv[0]).absolute()))
    say(f"\nTry it there:\n  cd {shlex.quote(str(repo.root))}")
    for command in ("ps", "logs gates", "diff", "apply"):
        say(f"  {ramet} {command}")
    say(f"  {python} glowworm.py")
    return Exit.OK if as_planned else session.exit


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
    (folder / ".gitignore").write_text("__pycache__/\n")
    (folder / "tasks.toml").write_text(
        tomli_w.dumps({"check": f"{python} -m unittest"})
        + "".join(f"\n[[task]]\n{tomli_w.dumps(table)}" for table in task_tables(agents=agents))
    )
    Git(folder)("init", "--quiet", "--initial-branch=main", "--template=")
    repo = Repository(folder)
    repo.git("add", "--all", "--force")
    repo.swap_ref("HEAD", None, repo.commit(repo.git("write-tree").text, [], "Add Glowworm"))
    return repo
