"""What a session may spend, and where it may send the repository."""

import json
import re
import threading
import time

import pytest

from support.standin import KEY, WAIT, Reply, calls, shell, spawn, write

pytestmark = pytest.mark.any_worktree

PRICES = {"stand-in": {"input_price": 1000, "output_price": 10_000}}  # a call costs $0.20


def agents(number):
    return {f"t{n}": {"prompt": f"Work {n}"} for n in range(number)}


def own_file(request):
    return write(request.objective.split()[1], "")


@pytest.mark.parametrize(("flag", "calls"), [("--max-cost=0.9", 5), ("--max-tokens=500", 5), ("--max-calls=5", 5)])
@pytest.mark.slow
def test_calls_in_flight_reserve_their_share_and_resume_takes_a_higher_budget(project, model, flag, calls):
    model.script("Work", own_file, "Done.")
    done = project.batch(agents(8), flag, models=PRICES)
    assert done.code == 4, done
    assert len(model.requests) == calls
    assert f"ramet resume {flag.split('=')[0]} N" in done.json["reason"]
    assert project.ramet("resume").code == 4
    assert len(model.requests) == calls
    resumed = project.ramet("resume", flag.split("=")[0] + "=5000", "--json")
    assert resumed.code == 0
    assert len(model.requests) == 16
    assert resumed.json["usage"]["cost_usd"] == 3.2
    assert {row["usage"]["cost_usd"] for row in resumed.json["tasks"]} == {0.4}
    assert "$0.40" in resumed.err
    assert project.ramet("ps").out.count("$0.40") == 8


def test_a_roomy_budget_lets_calls_run_side_by_side(project, model):
    together = threading.Barrier(4, timeout=60)
    model.script("Work", own_file, lambda _: f"Done as number {together.wait()}.")
    assert project.batch(agents(4)).code == 0


def test_near_the_limit_no_task_starts_and_finished_work_still_merges(project, model):
    model.script("Work", own_file, "Done.")
    done = project.batch(agents(2) | {"command": "touch c"}, "--jobs=1", "--max-tokens=230")
    assert done.code == 4
    assert done.states == {"t0": "merged", "t1": "queued", "command": "merged"}
    assert "no new task starts" in done.json["reason"]


def test_one_task_pauses_at_its_own_budget_and_the_others_land(project, model):
    model.script("Work 0", lambda r: shell(f"echo {r.step}") if r.step < 5 else "Done.")
    model.script("Work 1", own_file, "Done.")
    done = project.batch(agents(2), max_task_cost=0.5, models=PRICES)
    assert done.code == 4
    assert done.states == {"t0": "paused", "t1": "merged"}
    assert len(model.seen("Work 0")) == 3
    assert "--max-task-cost" in done.tasks["t0"]["reason"]
    assert project.ramet("resume", "--max-task-cost=5").code == 0


def test_the_session_pauses_when_its_time_is_used(project, model):
    model.script("Work", shell("sleep 1"), "Done.")
    done = project.batch(agents(1), "--max-time=1s")
    assert done.code == 4, done
    assert "--max-time" in done.json["reason"]
    assert project.ramet("resume", "--max-time=1h").code == 0


def test_every_budget_is_finite_by_default(project):
    settings = project.ramet("batch", project.task_file({"a": "true"}), "--dry-run", "--json").json["settings"]
    for name in ("tokens", "cost", "calls", "time", "task_tokens", "task_cost", "steps"):
        assert settings[f"max_{name}"] > 0


def test_a_server_that_counts_nothing_is_held_to_the_budget_by_estimate(project, model):
    model.script("Work", lambda r: Reply(calls=shell(f"echo {r.step}").calls, tokens=0))
    assert project.batch(agents(1), "--max-tokens=5000").code == 4
    assert len(model.requests) <= 4


def test_a_hosted_model_with_no_list_price_still_meets_max_cost(project, standin):
    project.env |= {"ANTHROPIC_BASE_URL": standin.url, "ANTHROPIC_API_KEY": KEY}
    standin.script("Work", lambda r: shell(f"echo {r.step}"))
    done = project.batch(agents(1), "--model=anthropic/brand-new", "--max-cost=0.003")
    assert done.code == 4
    assert len(standin.requests) == 3
    assert done.json["usage"]["cost_usd"] is None
    assert "The price of anthropic/brand-new is not known" in done.err


def test_a_dry_run_names_each_hosted_model_that_has_no_price(project):
    project.env["ANTHROPIC_API_KEY"] = KEY
    children = "--child-models=anthropic/claude-sonnet-4-5,anthropic/newer,openai/without-a-key"
    done = project.ramet("batch", project.task_file(agents(2)), "--dry-run", "--model=anthropic/brand-new", children)
    assert done.code == 0, done
    assert re.findall(r"The price of (\S+) is not known", done.err) == ["anthropic/brand-new", "anthropic/newer"]


def test_limit_runs_a_sample_projects_the_rest_and_pauses(project, model):
    model.script("Work", own_file, "Done.")
    done = project.batch(agents(7), "--limit=2", models=PRICES)
    assert done.code == 4
    assert [*done.states.values()] == ["merged"] * 2 + ["queued"] * 5
    assert done.json["projection"] == {"ran": 2, "left": 5, "input_tokens": 1000, "output_tokens": 100, "cost_usd": 2.0}
    assert "the other 5 would use 1,100 tokens and cost $2.00" in done.err
    assert project.ramet("resume", "--limit=1", "--json").json["projection"]["left"] == 4
    assert project.ramet("resume").code == 0
    assert len(model.requests) == 14


def test_limit_counts_a_leads_children(project, model):
    model.script("Lead", calls(*(spawn(f"t{n}", f"Work {n}") for n in range(3)), WAIT), "Done.")
    model.script("Work", own_file, "Done.")
    done = project.ramet("run", "Lead", "--limit=1", "--json")
    assert done.code == 4
    assert done.states == {"lead": "paused", "t0": "merged", "t1": "queued", "t2": "queued"}
    assert project.ramet("resume").code == 0


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ('models = ["anthropic/*"]', "may not be sent to the model stand-in"),
        ('hosts = ["api.anthropic.com"]', "may not be sent to the host 127.0.0.1"),
        ("training = false", "may train on prompts"),
    ],
)
def test_a_repository_restricts_where_it_is_sent_whatever_the_task_file_says(project, model, rule, complaint):
    project.commit({".ramet/config.toml": f"[restrict]\n{rule}\n"})
    done = project.batch(agents(1), restrict={"models": ["*"], "hosts": ["*"]}, models={"stand-*": {"trains": True}})
    assert done.code == 2, done
    assert complaint in done.err
    assert model.requests == []


def test_the_restriction_also_holds_for_spawn_and_resume(project, model):
    project.commit({".ramet/config.toml": '[restrict]\nmodels = ["stand-in"]\nhosts = ["127.0.0.1"]\n'})
    model.script("Work", shell("hold it"), "Done.")
    running = project.start_batch(agents(1), "--max-calls=1", models={"stand-in": {"trains": True}})
    running.reach("t0", "running")
    assert project.ramet("spawn", "More", "--model=other").code == 2
    project.release("it")
    assert "may train on what it is sent" in running.finish().err
    assert project.ramet("resume", "--max-calls=9", "--model=other").code == 2
    assert {request.body["model"] for request in model.requests} == {"stand-in"}


def test_a_repository_cannot_set_prices_without_trust(project, model):
    project.commit({".ramet/config.toml": "[models.stand-in]\ninput_price = 0\noutput_price = 0\n"})
    assert "ramet trust" in project.batch(agents(1)).err


def test_a_proxy_that_knows_only_chat_completions_still_serves_openai_models(project, standin):
    project.env |= {"OPENAI_BASE_URL": f"{standin.url}/v1", "OPENAI_API_KEY": KEY}
    standin.unknown_paths = ["/v1/responses"]
    standin.script("Work", own_file, "Done.")
    assert project.batch(agents(2), "--model=openai/gpt-5").code == 0
    assert all("messages" in json.loads(request.raw) for request in standin.requests)
    assert project.ramet("replay").code == 0


def test_a_limit_outlasts_a_pause_that_cut_its_sample_short(project, model):
    model.script("Work", own_file, "Done.")
    assert "projection" not in project.batch(agents(4), "--limit=2", "--max-calls=3").json
    assert project.ramet("resume", "--max-calls=99", "--json").json["projection"]["left"] == 2


def test_a_try_after_a_broken_reply_needs_budget_too(project, standin):
    project.env |= {"ANTHROPIC_BASE_URL": standin.url, "ANTHROPIC_API_KEY": KEY}
    standin.script("Work", Reply("Half of it", breaks="drop", tokens=10_000))
    assert project.batch(agents(1), "--model=anthropic/m", "--max-tokens=5000").code == 4
    assert len(standin.requests) == 1


def test_time_in_model_calls_counts_against_the_timeout(project, model):
    model.script("Work", lambda r: time.sleep(1) or shell(f"echo {r.step}"))
    assert "timed out" in project.batch(agents(1), "--timeout=2s", "--max-steps=9").tasks["t0"]["reason"]


def test_a_restriction_that_is_added_later_holds_for_resume(project, model):
    model.script("Work", own_file, "Done.")
    project.batch(agents(1), "--max-calls=1")
    project.commit({".ramet/config.toml": '[restrict]\nmodels = ["anthropic/*"]\n'})
    assert project.ramet("resume", "--max-calls=9").code == 2
