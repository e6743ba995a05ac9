"""Which remote gets the branch, and which repository gets the pull request. In a fork these are two."""

import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.text import listing

_PATH = r"(?P<owner>[\w.-]+)/(?P<name>[\w.-]+?)(?:\.git)?/*"
_URL = re.compile(rf"(?P<scheme>[\w+]+)://(?:[^/]*@)?(?P<host>\w[\w.-]*)(?::\d*)?/{_PATH}")
_SCP_STYLE = re.compile(rf"(?P<scheme>)(?:[^/:]*@)?(?P<host>\w[\w.-]*):/?{_PATH}")
_GH_STYLE = re.compile(rf"(?:(?P<host>\w[\w.-]*)/)?{_PATH}")
_GITHUB = "github.com"
_SSH_SECONDS = 10


@dataclass(frozen=True)
class Address:
    """A repository on GitHub or on an Enterprise host. Its text is what `gh --repo` takes."""

    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.host}/{self.owner}/{self.name}"


@dataclass(frozen=True, kw_only=True)
class Route:
    """The way that work takes to its pull request. An address is None if the remote's URL does not tell it."""

    remote: str  # the branch is pushed to this one
    source: Address | None
    target: Address | None  # the pull request is opened here
    target_remote: str

    @property
    def fork_owner(self) -> str | None:
        """The owner of the pushed branch, if the pull request is opened in a repository of someone else."""
        if self.source and self.target and self.source.owner.lower() != self.target.owner.lower():
            return self.source.owner
        return None


def choose_route(repo: Repository, branch: str | None, remote: str | None) -> Route:
    """Return the route of a pull request into `branch`. Without a `remote`, it is the one that the user pushes to."""
    known = repo.git("remote").text.split()
    tracked = repo.config.get(f"branch.{branch}.remote")
    default = next((name for name in known if f"remote.{name}.gh-resolved" in repo.config), None)

    candidates = [remote]
    if not remote:
        # In a fork, the base branch often follows the upstream, to which the user may not push.
        own = None if tracked in ("upstream", default) else tracked
        configured = [repo.config.get(f"branch.{branch}.pushremote"), repo.config.get("remote.pushdefault")]
        candidates = [*configured, own, "origin", tracked, *known]
    pushed_to = next((name for name in candidates if name in known), None)
    if pushed_to is None:
        which = f"called {remote}" if remote else "to push to"
        fix = f"It has: {listing(known)}." if known else "Add one: git remote add origin URL"
        raise BadInput(f"This repository has no remote {which}. {fix}")

    source = _address_of_remote(repo, pushed_to, pushing=True)
    for name in (default, "upstream", tracked, "origin", pushed_to):
        if name not in known:
            continue
        target = _address_of_remote(repo, name, pushing=False)
        # No pull request leads from one host to another.
        if target and source and target.host == source.host:
            target = _named(repo.config.get(f"remote.{name}.gh-resolved", ""), target.host) or target
            return Route(remote=pushed_to, source=source, target=_overridden(target), target_remote=name)
    return Route(remote=pushed_to, source=source, target=_overridden(source), target_remote=pushed_to)


def address_in(url: str) -> Address | None:
    """Return the repository that a git URL names, or None if it has not the form of one on GitHub."""
    found = _URL.fullmatch(url) or _SCP_STYLE.fullmatch(url)
    if not found or found["scheme"] == "file":
        return None
    host = found["host"]
    if host != _GITHUB and (not found["scheme"] or "ssh" in found["scheme"]):
        host = _ssh_host(host)
    host = host.lower()
    if host in (f"ssh.{_GITHUB}", f"www.{_GITHUB}"):
        host = _GITHUB
    return Address(host, found["owner"], found["name"])


def _address_of_remote(repo: Repository, remote: str, *, pushing: bool) -> Address | None:
    """Return the address in the URL that git uses. If `insteadOf` leads that to a mirror, the written URL tells it."""
    options = ["--push"] if pushing else []
    used = repo.git("remote", "get-url", *options, "--", remote, check=False).text
    written = repo.config.get(f"remote.{remote}.url", "")
    if pushing:
        written = repo.config.get(f"remote.{remote}.pushurl", written)
    return address_in(used) or address_in(written)


def _overridden(target: Address | None) -> Address | None:
    """Return the repository that GH_REPO names, as `gh` would, or else `target`."""
    given = os.environ.get("GH_REPO", "")
    host = target.host if target else os.environ.get("GH_HOST") or _GITHUB
    return address_in(given) or _named(given, host) or target


def _named(text: str, host: str) -> Address | None:
    """Return the repository that `[HOST/]OWNER/REPO` names."""
    found = _GH_STYLE.fullmatch(text)
    return Address(found["host"] or host, found["owner"], found["name"]) if found else None


@cache
def _ssh_host(alias: str) -> str:
    """Return the host for which a name stands in the user's ssh configuration. `ssh -G` connects to nothing."""
    try:
        done = subprocess.run(
            ["ssh", "-G", alias], stdin=subprocess.DEVNULL, capture_output=True, timeout=_SSH_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return alias
    found = re.search(r"(?m)^hostname (\S+)", os.fsdecode(done.stdout))
    return found[1] if found else alias
