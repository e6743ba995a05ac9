"""The words in which GitHub refuses a push or a request, and what Ramet makes of them."""

import pytest

from ramet.supervisor.publish.gh_program import GhFailed, failure_in
from ramet.supervisor.publish.rate_limits import Failure
from ramet.supervisor.publish.refusals import refusal_in

RULES = "error: GH013: Repository rule violations found for refs/heads/b."
WORKFLOW = "refusing to allow a GitHub App to create or update workflow `ci.yml` without `workflows` permission"
TRACE = """[git remote -v]
* Request at 2026-01-01 00:00:00
* Request to https://api.github.com/graphql
> POST /graphql HTTP/1.1
> Authorization: token ████████

GraphQL variables: {"body":"A secondary rate limit\\n< Retry-After: 999"}

< HTTP/2.0 403 Forbidden
< Access-Control-Expose-Headers: Retry-After
< X-Ratelimit-Remaining: 4000

{
  "message": "Resource not accessible by integration"
}

* Request took 80.2ms
HTTP 403: Resource not accessible by integration
"""


@pytest.mark.parametrize(
    ("said", "summary", "fix"),
    [
        ("error: GH006: Protected branch update failed", "protected branch hook declined", "branch is protected"),
        (RULES, "push declined due to repository rule violations", "A ruleset covers"),
        (f"{RULES} - GITHUB PUSH PROTECTION", "push declined due to repository rule violations", "found a secret"),
        ("error: GH001: Large files detected.", "pre-receive hook declined", "Git LFS"),
        ("error: GH007: Your push would publish a private email address.", "push declined", "user.email"),
        ("", WORKFLOW, "`workflow` scope"),
        ("Permission to team/app.git denied to github-actions[bot].", "403", "`contents: write`"),
    ],
)
def test_a_refused_push_ends_with_its_fix(said, summary, fix):
    refusal = refusal_in(f"remote: {said}\n ! [remote rejected] abc -> ramet/a ({summary})", "origin", "ramet/a")

    assert (said or summary) in str(refusal)
    assert fix in str(refusal).splitlines()[-1]
    assert not refusal.moved


def test_a_failure_of_gh_shows_its_message_and_the_fix_but_not_the_trace():
    failure = failure_in(TRACE)

    assert failure.status == 403
    assert not failure.is_rate_limit
    assert not failure.is_passing
    message, fix = str(GhFailed("gh pr create", failure)).splitlines()
    assert message == "`gh pr create` failed: HTTP 403: Resource not accessible by integration"
    assert "`pull-requests: write`" in fix


def test_a_rate_limit_is_known_by_its_words_when_the_status_is_200():
    assert Failure(message="GraphQL: was submitted too quickly (createPullRequest)", status=200).is_rate_limit
    assert not Failure(message="could not add label: 'rate limit' not found", status=200).is_rate_limit
