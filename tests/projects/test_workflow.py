"""The job in the docs, Ramet's own workflow, and the calls to `gh`, against the real tools from conda-forge."""

import re
import subprocess
from pathlib import Path

import pytest

from support.github import GitHub

pytestmark = pytest.mark.downloads
TOP = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def tools():
    prefix = TOP / "build" / "workflow"
    if not (prefix / "bin" / "gh").exists():
        packages = ["gh", "actionlint", "shellcheck"]
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages], check=True)
    return prefix / "bin"


def test_the_job_in_the_docs_passes_actionlint(tools, tmp_path):
    (job,) = re.findall(r"(?s)```yaml\n(.*?)```", (TOP / "docs/ci.md").read_text())
    (tmp_path / "job.yml").write_text(job)
    done = subprocess.run(
        [tools / "actionlint", "-shellcheck", tools / "shellcheck", tmp_path / "job.yml"], capture_output=True
    )
    assert done.returncode == 0
    assert done.stdout == b""


def test_ramets_own_workflow_and_its_scripts_pass_the_linters(tools):
    workflow = [tools / "actionlint", "-shellcheck", tools / "shellcheck", ".github/workflows/test.yml"]
    for command in (workflow, [tools / "shellcheck", ".ci/run", "tests/install.sh"]):
        done = subprocess.run(command, cwd=TOP, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def test_every_flag_and_field_given_to_gh_is_in_its_manual(tools, project):
    github = GitHub(project)
    project.batch({"a": "touch a"})
    project.ramet("pr", "--draft")
    assert [call[:2] for call in github.calls] == [["pr", "list"], ["pr", "create"]]
    for call in github.calls:
        manual = subprocess.check_output([tools / "gh", *call[:2], "--help"], env=project.env, text=True)
        fields = call[call.index("--json") + 1].split(",") if "--json" in call else []
        assert {*(word for word in call if word.startswith("--")), *fields} <= set(re.findall(r"[\w-]+", manual))
