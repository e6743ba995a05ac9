"""Reading GitHub's REST and GraphQL APIs through `gh api`. Every call blocks."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ramet.supervisor.errors import RametError
from ramet.supervisor.publish.gh_program import Gh, GhFailed
from ramet.supervisor.publish.route import Address
from ramet.supervisor.text import tail

Node = dict[str, Any]


class GitHubApi:
    """The API of the repository that gets the pull requests. Without a `target`, `gh` chooses the repository."""

    def __init__(self, gh: Gh, target: Address | None) -> None:
        self._gh = gh
        self._host = ["--hostname", target.host] if target else []
        self._path = f"repos/{target.owner}/{target.name}" if target else "repos/{owner}/{repo}"

    @cached_property
    def full_name(self) -> str:
        """The repository's present `owner/name`. A search does not find a renamed one by the name in its old URL."""
        return str(self.get("")["full_name"])

    def get(self, path: str) -> Node:
        """Return the object at a path beneath the repository's own."""
        return _parsed(self._gh.read(["api", self._path + path, *self._host]))

    def end_of_text(self, path: str, size: int) -> str:
        """Return the last `size` bytes of the text at a path beneath the repository's own."""
        args = ["api", self._path + path, *self._host]
        # Without this flag a recent `gh` prints no text that has colours in it. An older one does not know the flag.
        try:
            return self._gh.read([*args, "--allow-escape-sequences"], last_bytes=size)
        except GhFailed as error:
            if error.status is not None:
                raise
        return self._gh.read(args, last_bytes=size)

    def query(self, query: str, **variables: object) -> Node:
        """Return the data that a GraphQL query asks for."""
        request = json.dumps({"query": query, "variables": variables})
        answer = _parsed(self._gh.read(["api", "graphql", *self._host, "--input", "-"], request))
        data: Node = answer["data"]
        return data

    def nodes(self, query: str, path: str, *, after: str | None = None, **variables: object) -> Iterator[Node]:
        """Yield the nodes on all pages of the connection at the dotted `path`. The query takes the cursor as `$after`.

        Pages are asked for one by one, and not with `--paginate`, so that a rate limit repeats only one of them.
        """
        while True:
            connection = self.query(query, after=after, **variables)
            for name in path.split("."):
                connection = connection[name]
                if connection is None:
                    return
            yield from filter(None, connection["nodes"])
            if not connection["pageInfo"]["hasNextPage"]:
                return
            after = connection["pageInfo"]["endCursor"]

    def rest_of(self, first_page: Node, query: str, path: str, **variables: object) -> Iterator[Node]:
        """Yield all nodes of a connection whose first page came with another query."""
        yield from filter(None, first_page["nodes"])
        if first_page["pageInfo"]["hasNextPage"]:
            yield from self.nodes(query, path, after=first_page["pageInfo"]["endCursor"], **variables)


def _parsed(answer: str) -> Node:
    try:
        found = json.loads(answer)
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise RametError(f"`gh api` printed something other than the JSON asked for: {tail(answer, 2)}")
    return found
