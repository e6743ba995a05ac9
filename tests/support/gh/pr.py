"""`gh pr`."""

import json
import re
import sys

from support.gh.store import VIEWER, Refused, full_name, git

LABELS = {"bug", "good first issue", "dependencies"}
_FIELDS = {"headRefName", "baseRefName", "url", "isCrossRepository", "headRepositoryOwner", "title", "body"}


def add_commands(groups):
    commands = groups.add_parser("pr").add_subparsers(dest="command", required=True)
    listing, creating, editing = (commands.add_parser(name, allow_abbrev=False) for name in ("list", "create", "edit"))
    readying = commands.add_parser("ready", allow_abbrev=False)
    commenting = commands.add_parser("comment", allow_abbrev=False)
    commenting.add_argument("url")
    commenting.add_argument("--body-file", choices=["-"], required=True)
    for command in (listing, creating, editing, readying, commenting):
        command.add_argument("--repo")
    listing.add_argument("--head")
    listing.add_argument("--state", choices=["open", "closed", "merged", "all"], default="open")
    listing.add_argument("--limit", type=int, default=30)
    listing.add_argument("--json", required=True)
    for flag in ("--head", "--title"):
        creating.add_argument(flag, required=True)
    creating.add_argument("--body-file", choices=["-"], required=True)
    creating.add_argument("--base")
    creating.add_argument("--draft", action="store_true")
    editing.add_argument("url")
    editing.add_argument("--title")
    editing.add_argument("--body-file", choices=["-"])
    readying.add_argument("url")
    for command, prefix in ((creating, "--"), (editing, "--add-")):
        for name in ("label", "reviewer"):
            command.add_argument(prefix + name, dest=name + "s", action="extend", type=_by_commas, default=[])


def _by_commas(text):
    return text.split(",")


def run(store, given):
    return getattr(_Commands(store, given), given.command)()


class _Commands:
    def __init__(self, store, given):
        self._store = store
        self._given = given
        self._pulls = store.pulls
        self._has_drafts = not (store.top / "no-drafts").exists()
        self._repositories = store.repositories
        self._repo = given.repo or ""
        if given.repo and not re.fullmatch(r"([^/]+/)?[^/]+/[^/]+", given.repo):
            sys.exit(f'expected the "[HOST/]OWNER/REPO" format, got "{given.repo}"')
        if self._repo not in self._repositories:
            sys.exit(f"GraphQL: Could not resolve to a Repository with the name '{self._repo}'. (repository)")
        self._here = [row for row in store.pulls if row["repo"] == given.repo]
        if unknown := set(vars(given).get("labels", [])) - LABELS:
            sys.exit(f"could not add label: '{unknown.pop()}' not found")

    def list(self):
        fields = self._given.json.split(",")
        if unknown := set(fields) - _FIELDS:
            sys.exit(f'Unknown JSON field: "{unknown.pop()}"')
        # This `--head` is the branch's name alone, so `owner:branch` finds nothing.
        rows = [row for row in self._here if self._given.head in (None, row["headRefName"])]
        # A merged pull request counts as closed too.
        states = {"all": ("open", "closed", "merged"), "closed": ("closed", "merged")}
        rows = [row for row in reversed(rows) if row["state"] in states.get(self._given.state, [self._given.state])]
        return json.dumps([{name: row[name] for name in fields} for row in rows[: self._given.limit]])

    def create(self):
        given = self._given
        owner, _, branch = given.head.rpartition(":")
        source = self._repo
        if owner:
            host, _, name = self._repo.split("/")
            source = f"{host}/{owner}/{name}"
        base = given.base or "main"
        body = sys.stdin.read()
        if any(row["head"] == given.head and row["state"] == "open" for row in self._here):
            sys.exit(f'a pull request for branch "{given.head}" into branch "{base}" already exists')
        if given.draft and not self._has_drafts:
            sys.exit("pull request create failed: GraphQL: Draft pull requests are not supported in this repository.")
        if not given.title.strip():
            sys.exit("pull request title must not be blank")
        if len(given.title) > 256 or len(body) > 65_536:
            sys.exit("pull request create failed: GraphQL: Body is too long (maximum is 65536 characters)")
        for which, repository, name in (("Head", source, branch), ("Base", self._repo, base)):
            path = self._repositories.get(repository)
            if not path or not git(path, "for-each-ref", f"refs/heads/{name}"):
                sys.exit(f"pull request create failed: GraphQL: {which} ref must be a branch (createPullRequest)")
        number = len(self._pulls) + 1
        url = f"https://github.example/pull/{number}"
        row = vars(given) | {"headRefName": branch, "baseRefName": base, "url": url, "body": body}
        row |= {"number": number, "state": "open", "source": source, "createdAt": self._store.now(), "remarks": []}
        row["headRefOid"] = git(self._repositories[source], "rev-parse", f"refs/heads/{branch}")
        owner = full_name(source).partition("/")[0]
        row |= {"isCrossRepository": source != self._repo, "headRepositoryOwner": {"id": "", "login": owner}}
        self._pulls.append(row)
        return url

    def edit(self):
        (row,) = (row for row in self._here if row["url"] == self._given.url)
        for name in ("labels", "reviewers"):
            row[name] = list(dict.fromkeys(row[name] + getattr(self._given, name)))
        if self._given.title:
            row["title"] = self._given.title
        if self._given.body_file:
            row["body"] = sys.stdin.read()
        return row["url"]

    def ready(self):
        (row,) = (row for row in self._here if row["url"] == self._given.url)
        if row["state"] != "open":
            sys.exit(f'X Pull request #{row["number"]} is closed. Only draft pull requests can be marked as "ready"')
        row["draft"] = False
        return ""

    def comment(self):
        (row,) = (row for row in self._here if row["url"] == self._given.url)
        body = sys.stdin.read()
        if not body.strip():
            raise Refused("GraphQL: Body cannot be blank (addComment)")
        if len(body) > 65_536:
            raise Refused("GraphQL: Body is too long (maximum is 65536 characters) (addComment)")
        remark = self._store.add_remark(row, VIEWER, body, kind="comment")
        return f"{row['url']}#{remark['id']}"
