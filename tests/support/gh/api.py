"""`gh api`, for GraphQL and for the paths of the REST API that Ramet reads."""

import json
import re
import sys

from support.gh import graphql, objects
from support.gh.store import UNNAMED, Refused

_PERMISSIONS = {"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "read": "read"}


def add_command(groups):
    command = groups.add_parser("api", allow_abbrev=False)
    command.add_argument("endpoint")
    command.add_argument("--hostname")
    command.add_argument("--input", choices=["-"])
    command.add_argument("--allow-escape-sequences", action="store_true")


def run(store, given):
    hosts = {key.partition("/")[0] or None for key in store.repositories}
    # Unlike `gh pr`, this command does not take its host from the repository.
    if given.hostname not in hosts:
        raise Refused("gh: Bad credentials (HTTP 401)", 401)
    if given.endpoint != "graphql":
        text = get(store, given.endpoint.replace("{owner}/{repo}", UNNAMED))
        if "\x1b" in text and not given.allow_escape_sequences:
            raise Refused("the response contains terminal escape sequences; pass --allow-escape-sequences")
        return text
    request = json.load(sys.stdin)
    data = graphql.answer(objects.root(store), request["query"], request["variables"])
    # `gh` makes control characters in JSON harmless.
    return json.dumps({"data": data}).replace("\\u001b", "^[")


def get(store, endpoint):
    not_found = Refused("gh: Not Found (HTTP 404)", 404)
    found = re.fullmatch(r"repos/([^/]+/[^/]+)(.*)", endpoint)
    if not found or store.key_of(found[1]) is None:
        raise not_found
    name, path = found.groups()
    if not path:
        return json.dumps({"full_name": name})
    if asked := re.fullmatch(r"/collaborators/([\w-]+)/permission", path):
        if not store.facts["may_ask"]:
            raise Refused("gh: Must have push access to view collaborator permission. (HTTP 403)", 403)
        role = store.facts["roles"].get(asked[1], "read")
        if role is None:
            raise Refused(f"gh: {asked[1]} is not a user (HTTP 404)", 404)
        return json.dumps({"permission": _PERMISSIONS[role], "role_name": role})
    for check in store.facts["checks"]:
        if path == f"/actions/jobs/{check['id']}/logs" and check["log"]:
            return "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in check["log"].splitlines())
    raise not_found
