"""Pull request templates, as people save them."""

import pytest

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.publish.template import Parts, fill_in, find_template

PARTS = Parts(what="WHAT", why="WHY", checked="CHECKED", review="REVIEW")
USUAL = """\
# Pull request

## Type of change
- [ ] Bug fix

## Description
<!--
## Testing is not asked for here
-->

## How has this been tested?
- [ ] By hand

## Checklist
- [ ] I have added tests
"""
FILLED = """\
# Pull request

## Type of change
- [ ] Bug fix

## Description
<!--
## Testing is not asked for here
-->

WHAT

WHY

## How has this been tested?

CHECKED

- [ ] By hand

## For the reviewer

REVIEW

## Checklist
- [ ] I have added tests"""


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (".github/pull_request_template.md", USUAL),
        ("PULL_REQUEST_TEMPLATE", USUAL.replace("\n", "\r\n").encode("utf-8-sig")),
        ("Docs/Pull_Request_Template.txt", USUAL.encode("utf-16")),
        (".github/PULL_REQUEST_TEMPLATE/only.md", f"---\nname: Only\n---\n{USUAL}"),
    ],
)
def test_the_parts_go_under_the_headings_and_the_rest_is_kept(project, path, content):
    commit = project.commit({path: content})
    assert fill_in(find_template(Repository(project.root), commit), PARTS) == FILLED


def test_the_first_place_wins_and_a_choice_of_templates_is_not_made(project):
    repo = Repository(project.root)
    commit = project.commit({f".github/PULL_REQUEST_TEMPLATE/{name}.md": name for name in ("bug", "feature")})
    assert find_template(repo, commit) == ""
    for folder in ("docs/", "", ".github/"):
        commit = project.commit({f"{folder}pull_request_template.md": f"In {folder}"})
        assert find_template(repo, commit) == f"In {folder}"


@pytest.mark.parametrize(
    ("template", "filled"),
    [
        (
            "**What this does / why we need it**:\n**Special notes for your reviewer**:\n",
            "**What this does / why we need it**:|WHAT|WHY|**How it was checked**|CHECKED"
            "|**Special notes for your reviewer**:|REVIEW",
        ),
        ("Summary:\n\nTest Plan:\n", "Summary:|WHAT|WHY|Test Plan:|CHECKED|**For the reviewer**|REVIEW"),
        (
            "Motivation\n---\n```\n# Tests\n```\nChanges\n---\nQA\n---\nAdditional context\n---",
            "Motivation\n---|WHY|```\n# Tests\n```\nChanges\n---|WHAT|QA\n---|CHECKED|Additional context\n---|REVIEW",
        ),
        (
            "<!-- Thank you!\n\n## Summary -->",
            "## What changed|WHAT|## Why|WHY|## How it was checked|CHECKED|## For the reviewer|REVIEW"
            "|<!-- Thank you!|## Summary -->",
        ),
    ],
)
def test_other_kinds_of_headings(template, filled):
    assert fill_in(template, PARTS) == filled.replace("|", "\n\n")
