"""Where the branch and the pull request go. Only git's configuration is read, and no remote is reached."""

import pytest

from ramet.supervisor.git.repository import Repository
from ramet.supervisor.publish.refusals import refusal_in
from ramet.supervisor.publish.route import address_in, choose_route

MINE = "git@github.com:me/app.git"
THEIRS = "https://github.com/team/app"
FORK = {"remote.origin.url": MINE, "remote.upstream.url": THEIRS}
CLONE = {"remote.origin.url": THEIRS, "remote.mine.url": MINE, "branch.main.remote": "origin"}


@pytest.fixture(autouse=True)
def environment(project, monkeypatch):
    project.program("ssh", '#!/bin/sh\nif [ "$2" = work ]; then echo hostname github.com; else echo hostname $2; fi\n')
    monkeypatch.delenv("GH_REPO", raising=False)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)


def test_a_url_tells_the_repository_in_each_of_its_forms():
    urls = ["https://x:token@GitHub.com/me/app.js.git/", "ssh://git@ssh.github.com:443/me/app.js", "work:me/app.js.git"]
    assert {str(address_in(url)) for url in urls} == {"github.com/me/app.js"}
    assert str(address_in("git@git.corp.example:me/app.git")) == "git.corp.example/me/app"
    for url in ("/srv/me/app.git", "../me/app", "file://host/me/app", "https://mirror.example/github/me/app"):
        assert address_in(url) is None


@pytest.mark.parametrize(
    ("config", "remote", "target", "owner"),
    [
        (FORK, "origin", "team/app", "me"),
        (FORK | {"branch.main.remote": "upstream"}, "origin", "team/app", "me"),
        (FORK | {"remote.origin.gh-resolved": "base"}, "origin", "me/app", None),
        (FORK | {"remote.upstream.url": "https://elsewhere.example/team/app"}, "origin", "me/app", None),
        ({"remote.origin.url": MINE, "remote.origin.gh-resolved": "team/app"}, "origin", "team/app", "me"),
        ({"remote.origin.url": THEIRS, "remote.origin.pushurl": MINE}, "origin", "team/app", "me"),
        ({"remote.origin.url": "gh:me/app", "url.https://github.com/.insteadOf": "gh:"}, "origin", "me/app", None),
        (CLONE, "origin", "team/app", None),
        (CLONE | {"remote.pushDefault": "mine"}, "mine", "team/app", "me"),
        (CLONE | {"remote.pushDefault": "origin", "branch.main.pushRemote": "mine"}, "mine", "team/app", "me"),
    ],
)
def test_the_branch_goes_to_the_users_remote_and_the_request_upstream(project, config, remote, target, owner):
    for key, value in config.items():
        project.git("config", key, value)
    route = choose_route(Repository(project.root), "main", None)
    assert route.remote == remote
    assert str(route.target) == f"github.com/{target}"
    assert route.fork_owner == owner


def test_a_refusal_gets_the_option_that_its_reason_calls_for():
    def options(reason):
        errors = f"remote: error: refs/heads/signed\nremote: - {reason}\n ! [remote rejected] abc -> signed (declined)"
        return refusal_in(errors, "origin", "signed").options

    assert options("Commits must have verified signatures.") == ["--sign"]
    assert options("Missing Signed-off-by") == ["--signoff"]
    assert options("This branch must not contain merge commits.") == ["--history tasks"]
    assert options("It is Friday.") == []
    assert refusal_in("fatal: unable to access: Could not resolve host", "origin", "signed") is None
