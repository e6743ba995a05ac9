"""Finding the pull requests of all branches under a prefix, without reading those of other branches.

Neither of GitHub's two ways is enough alone. A branch knows its pull requests at once, but only while it exists. The
search finds them for ever, but only once they are indexed, and at most a thousand for one query.
"""

from collections.abc import Iterator

from ramet.supervisor.publish.github_api import GitHubApi, Node
from ramet.supervisor.publish.github_records import PullRequest

_MOST_SEARCH_RESULTS = 1000
_PULL = """
fragment pull on PullRequest {
  number url state title body isDraft createdAt headRefName headRefOid baseRefName
  isCrossRepository headRepositoryOwner { login } repository { nameWithOwner }
}
"""
_SEARCH = (
    """
query SearchPulls($words: String!, $after: String) {
  search(type: ISSUE, query: $words, first: 100, after: $after) {
    nodes { ...pull }
    pageInfo { hasNextPage endCursor }
  }
}
"""
    + _PULL
)
_BRANCHES = (
    """
query PullsOfBranches($owner: String!, $name: String!, $prefix: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    refs(refPrefix: $prefix, first: 50, after: $after) {
      nodes {
        associatedPullRequests(first: 10, orderBy: {field: CREATED_AT, direction: DESC}) { nodes { ...pull } }
      }
      pageInfo { hasNextPage endCursor }
    }
  }
}
"""
    + _PULL
)


def rows_under(api: GitHubApi, source: str, prefix: str) -> list[Node]:
    """Return the pull requests of branches under `prefix`, newest first. `source` is the `owner/name` pushed to."""
    by_number = {}
    for row in (*_searched(api, prefix), *_of_branches(api, source, prefix)):
        is_here = row["repository"]["nameWithOwner"] == api.full_name
        if is_here and row["headRefName"].startswith(f"{prefix}/"):
            by_number[row["number"]] = row
    return [by_number[number] for number in sorted(by_number, reverse=True)]


def pull_request_in(row: Node) -> PullRequest:
    return PullRequest(
        number=row["number"],
        url=row["url"],
        branch=row["headRefName"],
        base=row["baseRefName"],
        state=row["state"].lower(),
        head=row["headRefOid"],
        title=row["title"],
        body=row["body"],
        draft=row["isDraft"],
    )


def _searched(api: GitHubApi, prefix: str) -> Iterator[Node]:
    # `head:` matches the beginning of a branch's name.
    words = f"repo:{api.full_name} is:pr head:{prefix}/ sort:created-desc"
    window = ""
    while True:
        rows = list(api.nodes(_SEARCH, "search", words=words + window))
        yield from rows
        if len(rows) < _MOST_SEARCH_RESULTS:
            return
        older = f" created:<={rows[-1]['createdAt']}"
        if older == window:
            return
        window = older


def _of_branches(api: GitHubApi, source: str, prefix: str) -> Iterator[Node]:
    owner, name = source.split("/")
    for ref in api.nodes(_BRANCHES, "repository.refs", owner=owner, name=name, prefix=f"refs/heads/{prefix}/"):
        yield from filter(None, ref["associatedPullRequests"]["nodes"])
