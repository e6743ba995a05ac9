"""What a session leaves unloaded, since imports take most of the time that it needs to start."""

import re

import pytest

from support.standin import KEY, write

pytestmark = pytest.mark.slow

# Each of these serves a feature that a plain session does not use.
OF_OTHER_FEATURES = {
    "jsonschema",
    "mcp",
    "structlog",
    "textual",
    "ramet.supervisor.agents.external.adapter",
    "ramet.supervisor.checkpoint.restoring",
    "ramet.supervisor.dependencies.registries.table",
    "ramet.supervisor.merge.weakened",
    "ramet.supervisor.session.revising",
    "ramet.supervisor.taskfiles.data_formats",
    "ramet.supervisor.views.junit",
    "ramet.supervisor.views.markdown",
}


@pytest.fixture
def project(project):
    project.real = True
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    return project


def imported(errors):
    return set(re.findall(r"^import time:.*\| +(\S+)$", errors, re.MULTILINE))


def test_a_batch_of_commands_loads_nothing_of_agents_or_of_http(project):
    done = project.batch({"a": "touch a"})
    assert done.states == {"a": "merged"}
    modules = imported(done.err)
    assert "ramet.supervisor.scheduling.scheduler" in modules
    assert not modules & OF_OTHER_FEATURES
    assert not modules & {"httpx2", "urllib.request", "ramet.supervisor.agents.factory"}


def test_the_first_request_does_not_wait_for_the_price_list_and_still_has_its_cost(project, standin):
    errors = project.top / "errors"
    before_the_request = set()

    def answer(_):
        before_the_request.update(imported(errors.read_text()))
        return write("a", "")

    project.env |= {"ANTHROPIC_BASE_URL": standin.url, "ANTHROPIC_API_KEY": KEY}
    standin.script("Work", answer, "Done.")
    tasks = project.task_file({"a": {"prompt": "Work"}})
    with errors.open("w") as file:
        done = project.ramet("batch", tasks, "--json", "--model=anthropic/claude-sonnet-4-5", stderr=file)

    assert "httpx2" in before_the_request
    assert not before_the_request & OF_OTHER_FEATURES
    assert "pydantic" not in before_the_request
    assert "genai_prices" in imported(errors.read_text())
    assert done.json["usage"]["cost_usd"] > 0
