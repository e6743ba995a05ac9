"""Reading what people wrote on a pull request, and finding out which of them may write to the repository."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from ramet.supervisor.publish.gh_program import GhFailed
from ramet.supervisor.publish.github_api import GitHubApi, Node
from ramet.supervisor.publish.github_records import Remark

_WRITTEN = "id url body author { __typename login } viewerDidAuthor createdAt publishedAt isMinimized"
_PAGE = "pageInfo { hasNextPage endCursor }"
_LINE_COMMENTS = f"nodes {{ {_WRITTEN} state diffHunk pullRequestReview {{ state }} }} {_PAGE}"
# The fields of the nodes in each of a pull request's connections.
_CONNECTIONS = {
    "comments": _WRITTEN,
    "reviews": f"{_WRITTEN} state submittedAt",
    "reviewThreads": f"id isResolved path line originalLine comments(first: 20) {{ {_LINE_COMMENTS} }}",
}
_REST_OF_THREAD = f"""
query RestOfThread($id: ID!, $after: String) {{
  node(id: $id) {{ ... on PullRequestReviewThread {{ comments(first: 100, after: $after) {{ {_LINE_COMMENTS} }} }} }}
}}
"""


def _query(*connections: str) -> str:
    """Return the query for a page of each of these connections of a pull request."""
    pages = [
        f"{name}(first: 100, after: $after) {{ nodes {{ {_CONNECTIONS[name]} }} {_PAGE} }}" for name in connections
    ]
    return f"""
query Remarks($owner: String!, $name: String!, $number: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {" ".join(pages)} }} }}
}}
"""


class RemarkReader:
    """Reads the remarks on pull requests, and asks only once for each author's permission."""

    def __init__(self, api: GitHubApi) -> None:
        self._api = api
        self._writers: dict[str, bool | None] = {}

    def read(self, number: int) -> list[Remark]:
        """Return the published remarks, oldest first. An edit does not change a remark's place."""
        found = sorted(self._all(number), key=lambda pair: _published_at(pair[0]))
        return [remark for node, remark in found]

    def _all(self, number: int) -> Iterator[tuple[Node, Remark]]:
        owner, name = self._api.full_name.split("/")
        first_pages = self._api.query(_query(*_CONNECTIONS), owner=owner, name=name, number=number)

        def nodes(connection: str) -> Iterator[Node]:
            page = first_pages["repository"]["pullRequest"][connection]
            path = f"repository.pullRequest.{connection}"
            return self._api.rest_of(page, _query(connection), path, owner=owner, name=name, number=number)

        for node in nodes("comments"):
            yield node, self._remark(node, "comment")
        for node in nodes("reviews"):
            if node["state"] != "PENDING":
                remark = self._remark(node, "review")
                settled = remark.settled or node["state"] == "DISMISSED"
                yield node, replace(remark, settled=settled, approves=node["state"] == "APPROVED")
        for thread in nodes("reviewThreads"):
            for node in self._api.rest_of(thread["comments"], _REST_OF_THREAD, "node.comments", id=thread["id"]):
                if node["state"] != "PENDING":
                    yield node, self._line_remark(node, thread)

    def _line_remark(self, node: Node, thread: Node) -> Remark:
        remark = self._remark(node, "line")
        is_dismissed = (node["pullRequestReview"] or {}).get("state") == "DISMISSED"
        return replace(
            remark,
            path=thread["path"],
            # A thread has no line once later commits have changed the place.
            line=thread["line"] or thread["originalLine"],
            hunk=node["diffHunk"],
            thread=thread["id"],
            settled=remark.settled or thread["isResolved"] or is_dismissed,
        )

    def _remark(self, node: Node, kind: Literal["comment", "review", "line"]) -> Remark:
        author = node["author"] or {"__typename": None, "login": "ghost"}
        # An app's login has no "[bot]" here, so it may be the same as that of some user.
        may_write = self._may_write(author["login"]) if author["__typename"] == "User" else False
        return Remark(
            id=node["id"],
            url=node["url"],
            author=author["login"],
            body=node["body"],
            kind=kind,
            settled=node["isMinimized"],
            may_write=bool(may_write),
            access_unknown=may_write is None,
            own=node["viewerDidAuthor"],
        )

    def _may_write(self, login: str) -> bool | None:
        """Return whether the user has write access, or None if the token may not ask."""
        if login not in self._writers:
            self._writers[login] = self._ask_for_access(login)
        return self._writers[login]

    def _ask_for_access(self, login: str) -> bool | None:
        try:
            permission = self._api.get(f"/collaborators/{login}/permission")["permission"]
        except GhFailed as error:
            if error.status == 403:
                return None
            if error.status == 404:
                return False  # there is no such user
            raise
        # The role "maintain" is given as "write", and "triage" as "read".
        return permission in ("admin", "write")


def _published_at(node: Node) -> str:
    """Return when others could first read the remark. A review may have been begun long before."""
    return str(node.get("submittedAt") or node["publishedAt"] or node["createdAt"])
