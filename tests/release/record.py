"""Record the public surface of a release, and sessions that it wrote, for the tests in this folder.

Install the release with its `dev` extra, and run this script with the Python of that install:

    RELEASE/.venv/bin/python tests/release/record.py [PART...]

It writes `recorded/VERSION/`. The data of an earlier release is never recorded again with a later one.
It needs Linux, since it works in a private mount namespace, where no path tells anything about the machine.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from release.comparing import RECORDED
from release.probes import commands, control, log_records, outputs, python_api, settings
from release.scenarios import SCENARIOS, teach
from release.storing import NEUTRAL
from support.project import RAMET, Project
from support.standin import KEY, StandIn

IN_NAMESPACE = "RECORDING_IN_A_NAMESPACE"
PROBES = {
    "commands": lambda project: commands.describe(),
    "python_api": lambda project: python_api.describe(),
    "log_records": log_records.describe,
    "settings": settings.describe,
    "outputs_of_setup": outputs.describe_setup,
    "outputs_of_stops": outputs.describe_stops,
}
PROBES_WITH_A_MODEL = {
    "outputs_of_steering": outputs.describe_steering,
    "outputs_of_delivery": outputs.describe_delivery,
    "control": control.describe,
}


@contextmanager
def new_project(name):
    (NEUTRAL / name).mkdir()
    with closing(Project(NEUTRAL / name)) as project:
        project.real = True
        project.init()
        yield project


def as_json(value, depth=0):
    """Return JSON in which whatever fits on a line takes one line, so that it can be read and compared."""
    line = json.dumps(value)
    if len(line) <= 100 or not isinstance(value, dict):
        return line
    indent = "  " * depth
    entries = [f"{indent}  {json.dumps(key)}: {as_json(inner, depth + 1)}" for key, inner in value.items()]
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"


def record(part, folder):
    if part == "script":
        # The first line names the Python of this machine.
        (folder / "script.txt").write_text(Path(RAMET).read_text().partition("\n")[2])
        return
    with new_project(part) as project, closing(StandIn()) as model:
        if part in SCENARIOS or part in PROBES_WITH_A_MODEL:
            project.env |= {"RAMET_MODEL": "stand-in", "RAMET_BASE_URL": f"{model.url}/v1", "RAMET_API_KEY": KEY}
        if part in SCENARIOS:
            target = folder / "sessions" / part
            shutil.rmtree(target, ignore_errors=True)
            teach(model)
            SCENARIOS[part](project, model, target)
            return
        if part in PROBES_WITH_A_MODEL:
            description = PROBES_WITH_A_MODEL[part](project, model)
        else:
            description = PROBES[part](project)
    (folder / f"{part}.json").write_text(as_json(description) + "\n")


def main():
    known = [*PROBES, *PROBES_WITH_A_MODEL, *SCENARIOS, "script"]
    parts = sys.argv[1:] or known
    for part in parts:
        if part not in known:
            sys.exit(f'There is no part "{part}". Name some of these, or none for all: {", ".join(known)}')
    if IN_NAMESPACE not in os.environ:
        os.environ[IN_NAMESPACE] = "1"
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv])
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", NEUTRAL], check=True)
    folder = RECORDED / version("ramet")
    folder.mkdir(parents=True, exist_ok=True)
    for part in parts:
        print(f"Recording {part}")
        record(part, folder)


if __name__ == "__main__":
    main()
