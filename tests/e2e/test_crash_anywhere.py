"""Kill the supervisor at every log boundary, resume, and get the same result."""

import itertools
import os
import random
import signal

import pytest

from support import crashes
from support.project import Project
from support.standin import WAIT, call, shell, write

pytestmark = pytest.mark.exhaustive

SEED = int(os.environ.get("SEED", "1"))
SHARDS = 12


@pytest.mark.linux
@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_session_killed_at_any_boundary_resumes_to_the_same_tree(tmp_path, standin, shard):
    """Between two records lie the effects of the first. The seed puts the kill before or after them."""
    for boundary in itertools.count(1 + shard, SHARDS):
        die_at = random.Random(SEED * 1000 + boundary).choice([(boundary, "after"), (boundary + 1, "before")])
        print(f"SEED={SEED}, killed at {die_at}")
        (tmp_path / str(boundary)).mkdir()
        project = Project(tmp_path / str(boundary))
        project.init()
        project.commit(crashes.FILES)
        project.env |= {"RAMET_MODEL": "m", "RAMET_BASE_URL": f"{standin.url}/v1", "RAMET_CHECK": crashes.CHECK}
        crashes.script(standin, project)

        first = project.ramet("run", "Lead", "--json", die_at=die_at)
        if first.code != -signal.SIGKILL:
            crashes.assert_finished_once(project, first, crashes.EXPECTED)
            assert boundary > 60
            assert "Resolve the conflicts" in "".join(request.news for request in standin.requests)
            return
        crashes.assert_nothing_runs(project)
        recorded, sent = crashes.answered(project), len(standin.requests)
        resumed = project.ramet("resume", "--json")
        crashes.assert_not_asked_again(standin.requests[sent:], recorded)
        crashes.assert_finished_once(project, resumed, crashes.EXPECTED)


@pytest.mark.linux
@pytest.mark.parametrize("shard", range(SHARDS // 2))
def test_so_does_one_with_a_plan_observers_a_compaction_and_a_goal(tmp_path, standin, shard):
    def kid(request):
        if "was compacted" in request.objective:
            return [write("f", "draft"), "Done.", write("f", "final"), "Mended."][request.step]
        if "nearly full" in request.news:
            return "Notes."
        return shell("seq 9999") if request.step else call("ask_scout", question="Where?")

    standin.script("/plan", "```toml\n[[task]]\nid = 'kid'\nprompt = 'Kid'\n```", WAIT, "Done.")
    standin.script("Kid", kid)
    standin.script("You are the scout", "Here.")
    standin.script("You are the reviewer", "REVISE")
    standin.script("You are the auditor", "PASS")
    for boundary in itertools.count(1 + shard, SHARDS // 2):
        (tmp_path / str(boundary)).mkdir()
        project = Project(tmp_path / str(boundary))
        project.init()
        project.write({".git/info/exclude": ".ramet", ".ramet/config.toml": "[models.m]\ncontext = 16000"})
        project.env |= {"RAMET_MODEL": "m", "RAMET_BASE_URL": f"{standin.url}/v1", "RAMET_OBSERVERS": "on"}
        assert project.ramet("goal", "/plan it", "--check", "grep . f").code == 4
        project.ramet("approve")
        die_at = (boundary, random.Random(SEED * 1000 + boundary).choice(["before", "after"]))
        print(f"SEED={SEED}, killed at {die_at}")
        done = first = project.ramet("resume", "--json", die_at=die_at)
        if first.code == -signal.SIGKILL:
            crashes.assert_nothing_runs(project)
            recorded, sent = crashes.answered(project), len(standin.requests)
            done = project.ramet("resume", "--json")
            crashes.assert_not_asked_again(standin.requests[sent:], recorded)
        crashes.assert_finished_once(project, done, {"f": "final"})
        assert [row["questions"] for row in done.json["observers"]] == [1, 1, 1]
        if done is first:
            assert boundary > 60
            return
