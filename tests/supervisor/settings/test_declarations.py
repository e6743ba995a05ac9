"""What follows from the declaration of a setting."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from ramet.supervisor.settings import schema
from ramet.supervisor.settings.declaration import Setting

TRIAL = """
    trial_log: Annotated[
        Place | None,
        Setting(
            doc="A trial.",
            trust=Trust.ALWAYS,
            option=Option(metavar="FILE", help="Try it. Default: {default}.", completions=("trial.log",)),
            change=Change.ANY_TIME,
            output=Output.FILE,
        ),
    ] = None
"""
# This runs the command line with a changed schema.py in place of the real one, and with every other file as it is.
WITH_SCHEMA = """
import runpy, sys, types
name = "ramet.supervisor.settings.schema"
sys.modules[name] = module = types.ModuleType(name)
exec(open(sys.argv.pop(1)).read(), module.__dict__)
from ramet.supervisor.cli.main import main
main()
"""


@pytest.fixture
def ramet_with(tmp_path):
    """Return a function that runs `ramet` in a new repository, with one more field in Settings."""
    repository = tmp_path / "repository"
    (repository / ".ramet").mkdir(parents=True)
    (repository / "tasks.txt").write_text("Fix it.\n")
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    for words in (["init"], ["-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m."]):
        subprocess.run(["git", *words], cwd=repository, env=environment, check=True, capture_output=True)

    def run(field, *arguments, **variables):
        source = Path(schema.__file__).read_text().replace("\n\nclass TaskSpec(", f"{field}\n\nclass TaskSpec(")
        (tmp_path / "schema.py").write_text(source)
        command = [sys.executable, "-c", WITH_SCHEMA, tmp_path / "schema.py", *arguments]
        return subprocess.run(command, cwd=repository, env=environment | variables, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(("command", "has_it"), [("run", True), ("resume", True), ("doctor", False)])
def test_a_new_setting_has_its_flag_in_the_commands_that_it_names(ramet_with, command, has_it):
    done = ramet_with(TRIAL, command, "--help")
    assert done.returncode == 0
    assert ("--trial-log FILE Try it. Default: none." in " ".join(done.stdout.split())) == has_it


def test_a_new_setting_has_its_variable(ramet_with):
    done = ramet_with(TRIAL, "batch", "tasks.txt", "--dry-run", "--json", RAMET_TRIAL_LOG="from.log")
    assert json.loads(done.stdout)["settings"]["trial_log"] == "from.log"


def test_a_new_setting_is_completed(ramet_with):
    done = ramet_with(TRIAL, _RAMET_COMPLETE="bash_complete", COMP_WORDS="ramet run --trial-log t", COMP_CWORD="3")
    assert done.stdout == "plain,trial.log\n"


def test_a_new_setting_needs_the_trust_that_it_declares(ramet_with, tmp_path):
    (tmp_path / "repository/.ramet/config.toml").write_text("trial_log = 'from.log'")
    assert "sets trial_log, and you have not trusted it" in ramet_with(TRIAL, "batch", "tasks.txt", "--dry-run").stderr


def test_a_new_output_may_not_overwrite_the_task_file(ramet_with, tmp_path):
    (tmp_path / "repository/tasks.toml").write_text("[[task]]\ncommand = 'true'")
    done = ramet_with(TRIAL, "batch", "tasks.toml", "--dry-run", "--trial-log", "tasks.toml")
    assert "is an input of the job" in done.stderr


def test_a_field_without_a_declaration_is_refused(ramet_with):
    assert "Settings.trial needs a declaration" in ramet_with("\n    trial: Count = 0\n", "run", "--help").stderr


def test_a_declaration_must_say_whether_it_needs_trust():
    with pytest.raises(TypeError, match="trust"):
        Setting(doc="A trial.")


def test_the_list_of_commands_is_shown_without_loading_the_settings():
    code = "from ramet.supervisor.cli.main import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", code, "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "ramet.supervisor.cli.options" in imported
    assert "msgspec" not in imported


def test_the_manual_is_up_to_date():
    manual = runpy.run_path(str(Path(__file__).with_name("manual.py")))
    assert manual["PAGE"].read_text(encoding="utf-8") == manual["current_page"](), "Run `make docs`."
