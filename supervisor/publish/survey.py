"""Looking at the remote's pull requests before any task of `--pr-each` starts. Everything here blocks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from ramet.supervisor.errors import BadInput
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.states import State
from ramet.supervisor.log.task import Task
from ramet.supervisor.publish import branches
from ramet.supervisor.publish.github_records import PullRequest
from ramet.supervisor.publish.marks import (
    job_of,
    latest_version,
    mark_in,
    marks_of,
    remark_key,
    task_version,
    update_key,
)
from ramet.supervisor.publish.material import material_for
from ramet.supervisor.publish.needs import Findings, empty_mark, needs_of, why_not_again
from ramet.supervisor.publish.remote import GitHubRemote
from ramet.supervisor.publish.remote_history import RemoteHistory
from ramet.supervisor.text import listing, one_line

_MAX_NAMED_CHECKS = 20
_OF_ANOTHER_FILE = (
    "it was opened for a different task with this id, in another task file. Give each job its own --branch, or close "
    "it if the file was only renamed"
)


class Survey:
    """Decides which of the tasks that have not begun are skipped, and which tend a pull request. The others run."""

    def __init__(self, repo: Repository, session: Session, remote: GitHubRemote) -> None:
        self._repo = repo
        self._session = session
        self._remote = remote
        self._history = RemoteHistory(repo, session, remote)
        self._waiting = [task for task in session.unfinished if not task.attempts and not task.parent]
        earlier = session.survey.for_people if session.survey else ()
        waiting = {task.id for task in self._waiting}
        self._for_people = [left for left in earlier if left.task and left.task not in waiting]

    def events(self) -> list[e.Event]:
        prefix = branches.prefix_of(self._session)
        if self._remote.has_branch(prefix):
            raise BadInput(
                f'The remote has a branch "{prefix}", so none can lie beneath it. Choose another with --branch.'
            )
        if self._session.settings.pr_update:
            return self._tend(self._remote.pull_requests_under(prefix))
        return self._skip_open(self._remote.list_pull_requests())

    def _skip_open(self, urls: Mapping[str, str]) -> list[e.Event]:
        """Return the events that only skip each task whose pull request is open. `urls` has those by their branch."""
        by_first_choice = {branches.without_number(branch): branch for branch in urls}
        events: list[e.Event] = [e.PullRequestsSurveyed(open=len(self._of_tasks(list(urls))))]
        for task in self._waiting:
            if branch := by_first_choice.get(branches.first_choice(self._session, task)):
                events += _skipping(task, branch, urls[branch], f"its pull request is open: {urls[branch]}")
        return events

    def _tend(self, pulls: Sequence[PullRequest]) -> list[e.Event]:
        by_first_choice = defaultdict[str, list[PullRequest]](list)
        for pull in pulls:
            by_first_choice[branches.without_number(pull.branch)].append(pull)
        events: list[e.Event] = []
        for task in self._waiting:
            if task.spec.read_only:
                continue
            own = by_first_choice[branches.first_choice(self._session, task)]
            if is_open := next((pull for pull in own if pull.state == "open"), None):
                events += self._look_at(task, is_open)
            else:
                events += self._heed_decisions(task, own)
        events += self._discard_needless({event.task for event in events if isinstance(event, e.TaskEnded)})

        open_pulls = [pull for pull in pulls if pull.state == "open"]
        of_tasks = self._of_tasks([pull.branch for pull in open_pulls])
        self._note_gone([pull for pull in open_pulls if pull.branch in of_tasks])
        return [e.PullRequestsSurveyed(open=len(of_tasks), for_people=tuple(self._for_people)), *events]

    def _of_tasks(self, names: Sequence[str]) -> set[str]:
        """Return those of the branches that `--pr-each` has made under this prefix, for any task."""
        known = self._first_choices()
        return {
            name
            for name in names
            if branches.without_number(name) in known or branches.looks_like_a_tasks(self._session, name)
        }

    def _first_choices(self) -> set[str]:
        tasks = self._session.tasks.values()
        return {branches.first_choice(self._session, task) for task in tasks if not task.removed}

    def _note_gone(self, open_pulls: Sequence[PullRequest]) -> None:
        """Note the open pull requests of this task file for which it no longer has a task."""
        source = self._session.source
        if source is None or source.left_out:
            return  # --only has hidden some of its tasks
        known = self._first_choices()
        for pull in reversed(open_pulls):
            if branches.without_number(pull.branch) not in known and not self._is_of_another_file(pull):
                reason = f'its task is gone from the input, so it may no longer be wanted: "{one_line(pull.title)}"'
                self._for_people.append(e.LeftToPeople(url=pull.url, branch=pull.branch, task=None, reason=reason))

    def _is_of_another_file(self, pull: PullRequest) -> bool:
        mark = mark_in(pull.body)
        return mark is not None and mark.job != job_of(self._session)

    def _heed_decisions(self, task: Task, pulls: Sequence[PullRequest]) -> list[e.Event]:
        """Return the events that skip a task whose work people have closed or merged. `pulls` are newest first."""
        for pull in pulls:
            if pull.state == "merged" and task.spec.command:
                return []  # it costs no model call to see whether a command has more to do
            marks = marks_of(pull, self._remote.remarks(pull))
            if task.spec.command and empty_mark(pull, marks):
                return []  # it was closed on Ramet's advice, which is no verdict on the command
            version = latest_version(marks)
            is_unknown = version is None and pull is pulls[0]
            if is_unknown or version == task_version(task):
                return _skipping(task, pull.branch, pull.url, f"its pull request was {pull.state}: {pull.url}")
            if pull.state == "merged":
                break  # what was closed before that was judged against other files
        return []

    def _look_at(self, task: Task, pull: PullRequest) -> list[e.Event]:
        """Return the events that skip the task of an open pull request, or that set it to tend that."""
        head = self._history.tip_of_branch(pull.branch)
        base = self._history.tip_of_base(pull.base)
        fork_point = self._history.fork_point(head, base) if head and base else None
        if not (head and base and fork_point):
            return self._leave(task, pull, [f"its branch is gone, or shares no history with {pull.base}"])
        # GitHub may not have noticed the latest push yet, and what has failed before that says nothing now.
        failed_checks = self._remote.failed_checks(pull) if pull.head == head else []
        is_behind = fork_point != base
        found = Findings(
            pull=replace(pull, head=head),
            remarks=self._remote.remarks(pull),
            failed_checks=failed_checks,
            conflicts=is_behind and not self._repo.merge(head, base).clean,
            is_behind=is_behind,
        )
        is_command = bool(task.spec.command)
        needs = needs_of(found, task_version(task), is_command=is_command, has_until=bool(task.spec.until))
        if needs.task_changed and self._is_of_another_file(pull):
            return self._leave(task, pull, [_OF_ANOTHER_FILE])
        if not needs.is_work:
            return self._leave(task, pull, needs.for_a_person)

        marks = marks_of(pull, found.remarks)
        material = material_for(needs, found.remarks)
        takes_in_base = is_command or needs.conflicts or bool(needs.failed_checks)
        own = self._history.last_own_commit(marks, head, base) if is_command else None
        planned = e.TendingPlanned(
            task=task.id,
            branch=pull.branch,
            url=pull.url,
            head=head,
            base=base if takes_in_base else fork_point,
            base_branch=pull.base,
            own=own,
            conflicts=needs.conflicts,
            failed_checks=tuple(one_line(check.name) for check in needs.failed_checks[:_MAX_NAMED_CHECKS]),
            remarks=tuple(map(remark_key, material.remarks)),
            task_changed=needs.task_changed,
            material="" if is_command else material.text,
        )
        key = update_key(planned, task_version(task))
        if failures := [mark for mark in marks if mark.failed == key]:
            if why_not := why_not_again(failures, base):
                return self._leave(task, pull, [*needs.for_a_person, why_not])
            # The base may have mended what was in the way, such as a check that fails where the branch began.
            planned = structs.replace(planned, base=base)
        self._note(task, pull, needs.for_a_person)
        self._history.keep(planned)
        return [e.PullRequestFound(task.id, pull.branch, pull.url), planned]

    def _leave(self, task: Task, pull: PullRequest, for_a_person: Sequence[str]) -> list[e.Event]:
        self._note(task, pull, for_a_person)
        reason = "; ".join([f"its pull request is open: {pull.url}", *for_a_person])
        return _skipping(task, pull.branch, pull.url, reason)

    def _note(self, task: Task, pull: PullRequest, for_a_person: Sequence[str]) -> None:
        if for_a_person:
            reason = "; ".join(for_a_person)
            self._for_people.append(e.LeftToPeople(url=pull.url, branch=pull.branch, task=task.id, reason=reason))

    def _discard_needless(self, skipped: set[str]) -> list[e.Event]:
        """Return the events that end each read-only agent whose answer only skipped tasks would have got."""
        needed_by = defaultdict[str, list[str]](list)
        for task in self._session.tasks.values():
            for name in task.spec.needs:
                needed_by[name].append(task.id)
        candidates = [
            task
            for task in self._waiting
            if task.spec.read_only and task.spec.prompt and not task.spec.artifacts and needed_by[task.id]
        ]
        events: list[e.Event] = []
        ended = set(skipped)
        while needless := [task for task in candidates if task.id not in ended and ended >= set(needed_by[task.id])]:
            for task in needless:
                ended.add(task.id)
                reason = f"only {listing(needed_by[task.id], 3)} would need it, with nothing to do now"
                events.append(e.TaskEnded(task.id, State.DISCARDED, reason))
        return events


def _skipping(task: Task, branch: str, url: str, reason: str) -> list[e.Event]:
    return [e.PullRequestFound(task.id, branch, url), e.TaskEnded(task.id, State.SKIPPED, reason)]
