"""The objects of GitHub's GraphQL schema that Ramet reads, made from the store."""

from functools import partial

from support.gh.store import VIEWER, Refused, full_name, git

_MOST_SEARCH_RESULTS = 1000


def root(store):
    return {"repository": partial(_repository, store), "search": partial(_search, store), "node": partial(_node, store)}


def _page(nodes, first=None, after=None):
    if first is None or not 1 <= first <= 100:
        raise Refused("gh: You must provide a `first` value of at most 100 to properly paginate the connection.")
    start = int(after.removeprefix("cursor-")) if after else 0
    end = start + first
    return {"nodes": nodes[start:end], "pageInfo": {"hasNextPage": end < len(nodes), "endCursor": f"cursor-{end}"}}


def _search(store, type, query, **paging):
    assert type == "ISSUE"
    terms = dict(word.split(":", 1) for word in query.split())
    assert terms.keys() <= {"repo", "is", "head", "sort", "created"}
    rows = [row for row in store.pulls[: store.facts["last_indexed"]] if full_name(row["repo"]) == terms["repo"]]
    # The search is not exact about a branch's name.
    rows = [row for row in rows if row["headRefName"].lower().startswith(terms["head"].lower().rstrip("/"))]
    if "created" in terms:
        rows = [row for row in rows if row["createdAt"] <= terms["created"].removeprefix("<=")]
    if terms.get("sort") == "created-desc":
        rows.reverse()
    return _page([pull_request(store, row) for row in rows[:_MOST_SEARCH_RESULTS]], **paging)


def _repository(store, owner, name):
    key = store.key_of(f"{owner}/{name}")
    if key is None:
        raise Refused(f"gh: Could not resolve to a Repository with the name '{owner}/{name}'.")

    def numbered(number):
        (row,) = (row for row in store.pulls if (row["repo"] or "") == key and row["number"] == number)
        return pull_request(store, row)

    return {"refs": partial(_refs, store, key), "pullRequest": numbered, "object": partial(_commit, store)}


def _refs(store, key, **arguments):
    prefix = arguments.pop("refPrefix")
    if not prefix.endswith("/"):
        raise Refused("gh: refPrefix must end with a /")

    def associated(branch, **arguments):
        rows = [row for row in store.pulls if row["source"] == key and row["headRefName"] == branch]
        if arguments.pop("orderBy", {}).get("direction") == "DESC":
            rows.reverse()
        return _page([pull_request(store, row) for row in rows], **arguments)

    branches = git(store.path_of(key), "for-each-ref", "--format=%(refname:lstrip=2)", prefix).split()
    return _page([{"associatedPullRequests": partial(associated, branch)} for branch in branches], **arguments)


def pull_request(store, row):
    same = ("number", "url", "title", "body", "createdAt", "headRefName", "baseRefName", "isCrossRepository")
    remarks = row["remarks"]
    threads = [_thread(row, remark) for remark in remarks if remark["kind"] == "line" and "path" in remark]
    return {name: row[name] for name in same} | {
        "__typename": "PullRequest",
        "state": row["state"].upper(),
        "isDraft": row["draft"],
        "headRefOid": partial(store.head_of, row),
        "headRepositoryOwner": {"__typename": "User", **row["headRepositoryOwner"]},
        "repository": {"nameWithOwner": full_name(row["repo"])},
        "comments": partial(_page, [_written(row, remark) for remark in remarks if remark["kind"] == "comment"]),
        "reviews": partial(_page, [_review(row, remark) for remark in remarks if remark["kind"] == "review"]),
        "reviewThreads": partial(_page, threads),
    }


def _written(row, remark):
    login = remark["author"]
    author = None
    if login:
        author = {"__typename": "Bot" if login.endswith("[bot]") else "User", "login": login.removesuffix("[bot]")}
    return {
        "id": remark["id"],
        "url": f"{row['url']}#{remark['id']}",
        "body": remark["body"],
        "author": author,
        "viewerDidAuthor": login == VIEWER,
        "createdAt": remark["created"],
        "publishedAt": None if remark["review"] == "PENDING" else remark["created"],
        "lastEditedAt": remark["edited"],
        "isMinimized": remark["hidden"],
    }


def _review(row, remark):
    written = _written(row, remark)
    return written | {"state": remark["review"], "submittedAt": written["publishedAt"]}


def _thread(row, first):
    comments = [
        _written(row, remark)
        | {
            "state": "PENDING" if remark["review"] == "PENDING" else "SUBMITTED",
            "diffHunk": f"@@ -0,0 +1,{first['line'] or 1} @@",
            "pullRequestReview": {"state": remark["review"] or "COMMENTED"},
        }
        for remark in row["remarks"]
        if remark["thread"] == first["id"]
    ]
    return {
        "__typename": "PullRequestReviewThread",
        "id": f"thread-{first['id']}",
        "isResolved": first["resolved"],
        "path": first["path"],
        "line": first["line"],
        "originalLine": first["line"],
        "comments": partial(_page, comments),
    }


def _node(store, id):
    first = store.remark(id.removeprefix("thread-"))
    return _thread(next(row for row in store.pulls if first in row["remarks"]), first)


def _commit(store, oid):
    checks = [check for check in store.facts["checks"] if check["commit"] == oid]
    contexts = [_status(check) if check["status"] else _check_run(check) for check in checks]
    rollup = {"contexts": partial(_page, contexts)} if contexts else None
    return {"__typename": "Commit", "statusCheckRollup": rollup}


def _status(check):
    return {
        "__typename": "StatusContext",
        "context": check["name"],
        "state": check["outcome"],
        "description": check["text"] or None,
        "targetUrl": None,
        "createdAt": check["created"],
    }


def _check_run(check):
    suite = {"app": {"slug": "other"}, "workflowRun": None}
    if check["workflow"]:
        run = {"event": "pull_request", "workflow": {"name": check["workflow"]}}
        suite = {"app": {"slug": "github-actions"}, "workflowRun": run}
    annotations = [
        {"path": path, "message": message, "location": {"start": {"line": line}}}
        for path, line, message in check["annotations"]
    ]
    return {
        "__typename": "CheckRun",
        "databaseId": check["id"],
        "name": check["name"],
        "conclusion": check["outcome"],
        "permalink": f"https://github.example/runs/{check['id']}",
        "title": None,
        "summary": check["text"] or None,
        "text": None,
        "checkSuite": suite,
        "annotations": partial(_page, annotations),
    }
