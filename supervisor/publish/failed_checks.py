"""Finding the checks that failed on a commit, and what they said."""

import re

from ramet.supervisor.errors import RametError
from ramet.supervisor.publish.github_api import GitHubApi, Node
from ramet.supervisor.publish.github_records import FailedCheck
from ramet.supervisor.text import clipped, plain, tail

# ACTION_REQUIRED waits for a person, and says nothing about the code.
_FAILED = {"FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE"}
_MOST_LOGS = 5
_LOG_BYTES = 1_000_000
_LOG_LINES = 80
_KEPT_AT_EACH_END = 2000
_TIMESTAMP = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ")
_ERROR_LINE = re.compile(r"(?m)^##\[error\].*")
_CONTEXTS = """
query Checks($owner: String!, $name: String!, $commit: GitObjectID!, $after: String) {
  repository(owner: $owner, name: $name) {
    object(oid: $commit) {
      ... on Commit {
        statusCheckRollup {
          contexts(first: 100, after: $after) {
            nodes {
              __typename
              ... on StatusContext { context state description targetUrl createdAt }
              ... on CheckRun {
                databaseId name conclusion permalink title summary text
                checkSuite { app { slug } workflowRun { event workflow { name } } }
                annotations(first: 20) { nodes { path message location { start { line } } } }
              }
            }
            pageInfo { hasNextPage endCursor }
          }
        }
      }
    }
  }
}
"""


def failed_checks(api: GitHubApi, commit: str) -> list[FailedCheck]:
    """Return the check runs and the statuses of `commit` whose latest run failed."""
    owner, name = api.full_name.split("/")
    path = "repository.object.statusCheckRollup.contexts"
    nodes = list(api.nodes(_CONTEXTS, path, owner=owner, name=name, commit=commit))

    # A run that is still queued has no time yet, so its number tells which is the latest.
    runs = sorted((node for node in nodes if node["__typename"] == "CheckRun"), key=lambda run: run["databaseId"])
    latest_runs = {_identity(run): run for run in runs}
    failed_runs = [run for run in latest_runs.values() if run["conclusion"] in _FAILED]
    failed = [_failed_run(api, run, with_log=place < _MOST_LOGS) for place, run in enumerate(failed_runs)]

    statuses = sorted((node for node in nodes if node["__typename"] == "StatusContext"), key=lambda s: s["createdAt"])
    for name, status in {status["context"]: status for status in statuses}.items():
        if status["state"] in _FAILED:
            failed.append(FailedCheck(name=name, url=status["targetUrl"] or "", details=status["description"] or ""))
    return failed


def _identity(run: Node) -> tuple[str | None, ...]:
    """Return what the runs of one check share. Two workflows may each have a job of the same name."""
    app = run["checkSuite"]["app"] or {"slug": None}
    started = run["checkSuite"]["workflowRun"]
    if not started:
        return run["name"], app["slug"]
    return run["name"], started["workflow"]["name"], started["event"]


def _failed_run(api: GitHubApi, run: Node, *, with_log: bool) -> FailedCheck:
    output = "\n".join(filter(None, (run["title"], run["summary"], run["text"])))
    annotations = filter(None, (run["annotations"] or {"nodes": []})["nodes"])
    notes = "\n".join(f"{note['path']}:{note['location']['start']['line']}: {note['message']}" for note in annotations)
    parts = [clipped(output, _KEPT_AT_EACH_END), clipped(notes, _KEPT_AT_EACH_END)]
    if with_log and run["checkSuite"]["workflowRun"]:
        parts.append(_end_of_log(api, run["databaseId"]))
    return FailedCheck(name=run["name"], url=run["permalink"], details="\n\n".join(filter(None, parts)))


def _end_of_log(api: GitHubApi, job: int) -> str:
    """Return the lines that lead up to the last error in the log of a job of Actions, which has its check run's id."""
    try:
        log = api.end_of_text(f"/actions/jobs/{job}/logs", _LOG_BYTES)
    except RametError:
        return ""  # the log has expired, or the token may not read it
    log = _TIMESTAMP.sub("", log)
    # The steps that clean up come after the one that failed.
    if errors := list(_ERROR_LINE.finditer(log)):
        log = log[: errors[-1].end()]
    return tail(plain(tail(log, _LOG_LINES)), _LOG_LINES)
