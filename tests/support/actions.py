"""Runs the steps of action.yml as a GitHub runner does, with stand-ins for the actions that it uses."""

import json
import re
import secrets
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from support.project import PATIENCE, RAMET

TOP = Path(__file__).parents[2]
ACTION = yaml.safe_load((TOP / "action.yml").read_text())
_EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}")

# This Python makes no real environment. Its pip notes the call, and links to the Ramet that is under test.
_PYTHON = f"""#!/bin/sh
case "$*" in
"-I -m venv "*) mkdir -p "$4/bin" && cp "$0" "$4/bin/python" ;;
"-I -m pip "*) echo "pip $*" >> "$HOME/calls" && ln -s {shlex.quote(RAMET)} "${{0%/*}}/ramet" ;;
*) exec {shlex.quote(sys.executable)} "$@" ;;
esac
"""


class Job:
    """One attempt at a job, in the project's current clone. The cache and the uploads outlive it."""

    def __init__(self, project, attempt=1, matrix=None, name="lint", run=77):
        self.project = project
        self.run = run
        self.attempt = attempt
        self.matrix = matrix
        self.temp = project.top / "runner temp"
        self.cache = project.top / "cache"
        self.uploads = project.top / f"uploads-{run}"
        shutil.rmtree(self.temp, ignore_errors=True)
        for folder in (self.temp, self.cache, self.uploads):
            folder.mkdir(exist_ok=True)
        # Whatever the action does to the system, it does through sudo, and this one runs nothing.
        project.program("sudo", '#!/bin/sh\necho "sudo $*" >> "$HOME/calls"\n')
        project.program("action-python", _PYTHON)
        self.python = project.bin / "action-python"
        self.env = {
            "RUNNER_OS": "Linux",
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_JOB": name,
            "GITHUB_ACTION_PATH": str(TOP),
            "GITHUB_PATH": str(self.temp / "path"),
        }

    @property
    def calls(self):
        """Return the calls that the stand-ins for sudo and pip have noted."""
        path = self.project.home / "calls"
        return path.read_text().splitlines() if path.exists() else []

    def use(self, inputs, meanwhile=None, only=None):
        """Run the action, or `only` the steps with these ids. `meanwhile` is given the process of Ramet's step."""
        use = Use(self, inputs, meanwhile)
        for step in ACTION["runs"]["steps"]:
            if only is None or step["id"] in only:
                use.take(step)
        return use


class Use:
    """One use of the action. `code` is that of the first step that failed, and `log` is all that was printed."""

    def __init__(self, job, inputs, meanwhile):
        assert inputs.keys() <= ACTION["inputs"].keys()
        inputs = {name: declared.get("default", "") for name, declared in ACTION["inputs"].items()} | inputs
        self._job = job
        self._meanwhile = meanwhile
        self.code = 0
        self.log = ""
        self.values = {f"inputs.{name}": value for name, value in inputs.items()}
        self.values["toJSON(inputs)"] = json.dumps(inputs)
        self.values["toJSON(matrix)"] = json.dumps(job.matrix)
        self.values["github.run_id"] = str(job.run)
        self.values["github.run_attempt"] = str(job.attempt)

    def __repr__(self):
        return f"exit {self.code}\n{self.log[-4000:]}"

    @property
    def outputs(self):
        return {name: self._fill(declared["value"]) for name, declared in ACTION["outputs"].items()}

    def take(self, step):
        if not self._is_due(step):
            return
        if "run" in step:
            code, outputs = self._run(step)
        else:
            given = {name: self._fill(str(value)) for name, value in step["with"].items()}
            code, outputs = 0, self._stand_in(step["uses"].partition("@")[0], given)
        self.code = self.code or code
        self.values[f"steps.{step['id']}.outcome"] = "failure" if code else "success"
        for name, value in outputs.items():
            self.values[f"steps.{step['id']}.outputs.{name}"] = value

    def _value(self, name):
        """Return what an expression stands for. Only a step's results may be missing."""
        return self.values.get(name, "") if name.startswith("steps.") else self.values[name]

    def _fill(self, text):
        return _EXPRESSION.sub(lambda found: self._value(found[1]), text)

    def _is_due(self, step):
        terms = _EXPRESSION.fullmatch(step["if"])[1].split(" && ") if "if" in step else []
        if "always()" in terms:
            terms.remove("always()")
        elif self.code:
            return False
        for term in terms:
            name, operator, text = re.fullmatch(r"(\S+) (==|!=) '(.*)'", term).groups()
            is_equal = self._value(name) == text
            if is_equal != (operator == "=="):
                return False
        return True

    def _run(self, step):
        assert step["shell"] == "bash"
        job = self._job
        script = job.temp / f"{secrets.token_hex(4)}.sh"
        script.write_text(step["run"])
        output, log = script.with_suffix(".output"), script.with_suffix(".log")
        output.touch()
        env = job.project.env | job.env | {"GITHUB_OUTPUT": str(output)}
        env |= {name: self._fill(value) for name, value in step.get("env", {}).items()}
        # A runner's step heeds SIGINT, even if these tests were started in a way that ignores it.
        command = ["env", "--default-signal=INT", "bash", "--noprofile", "--norc", "-eo", "pipefail", script]
        with log.open("w") as file:
            process = subprocess.Popen(
                command, cwd=job.project.root, env=env, stdout=file, stderr=file, start_new_session=True
            )
        try:
            if step["id"] == "ramet" and self._meanwhile:
                self._meanwhile(process)
            code = process.wait(PATIENCE * 3)
        finally:
            process.terminate()
        self.log += log.read_text()
        return code, dict(line.split("=", 1) for line in output.read_text().splitlines())

    def _stand_in(self, action, given):
        """Do what another action does, and return its outputs. A cache's key or an upload's name serves only once."""
        job = self._job
        if action == "actions/setup-python":
            return {"python-path": str(job.python)}
        path = Path(given["path"])
        if action == "actions/cache/restore":
            if found := sorted(job.cache.glob(f"{given['restore-keys']}*")):
                shutil.copytree(found[-1], path)
            return {}
        if action == "actions/cache/save":
            if path.exists():
                shutil.copytree(path, job.cache / given["key"])
            return {}
        assert action == "actions/upload-artifact"
        if not any(path.iterdir()):
            return {}
        return {"artifact-url": str(shutil.copytree(path, job.uploads / given["name"]))}
