"""`ramet pr --split`: dividing the work into parts, and having each checked alone on the base."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ramet.supervisor.client.choosing import check_alone, choose, offered_pieces, try_each
from ramet.supervisor.delivery import dependence, selecting
from ramet.supervisor.delivery.by_files import Cutter
from ramet.supervisor.delivery.by_tasks import TaskGroup, group_by_task
from ramet.supervisor.delivery.contents import Contents, whole_result
from ramet.supervisor.delivery.received import received_by
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log import events as e
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.publish import parts
from ramet.supervisor.publish.codeowners import CodeOwners, read_codeowners
from ramet.supervisor.publish.owner_groups import OwnerGroup, group_by_owners
from ramet.supervisor.publish.parts import Part
from ramet.supervisor.publish.proposals import PullRequestOptions
from ramet.supervisor.publish.remote import GitHubRemote, base_branch
from ramet.supervisor.text import count, in_margin, listing, one_line, plain

MAX_PARTS = 50  # GitHub lets a user create 80 things in a minute
_MAX_EXPLAINED = 5


class Splitter:
    """Makes the parts of one `ramet pr --split`. In a dry run there is no remote."""

    def __init__(
        self,
        repo: Repository,
        folder: SessionFolder,
        options: PullRequestOptions,
        remote: GitHubRemote | None,
        say: Callable[[str], object],
    ) -> None:
        self._repo = repo
        self._folder = folder
        self._session = folder.read()
        self._options = options
        self._remote = remote
        self._say = say
        self._names = sorted(self._session.ids_of(options.names))

    def split(self) -> tuple[Contents, list[Part]]:
        """Return the whole, and those of its parts that change something. Raise unless every one passes alone."""
        whole, found = self._by_owners() if self._options.split == "owners" else self._by_tasks()
        return whole, [part for part in found if self._repo.changed_files(whole.onto, part.contents.commit)]

    def _by_tasks(self) -> tuple[Contents, list[Part]]:
        session = self._session
        whole = whole_result(self._repo, session)
        offered = offered_pieces(whole.pieces, received_by(self._repo, session, None, whole.onto))
        if self._names:
            named = selecting.named_pieces(session, whole.pieces, self._names)
            chosen = [piece for piece in offered if piece in named]
            selecting.require_needs(session, chosen, [piece for piece in offered if piece not in named], "pr")
        else:
            chosen = offered
        groups = group_by_task(self._repo, session, whole.onto, chosen)
        self._announce(len(groups))
        for group in groups:
            if group.ties:
                reasons = listing([str(tie) for tie in group.ties])
                self._say(f"{selecting.quoted(group.tasks)} share one pull request, since {reasons}.")

        outcomes = try_each(self._folder, onto=whole.onto, groups=[group.pieces for group in groups])
        found = []
        passed = []
        problems = []
        for group, outcome in zip(groups, outcomes, strict=True):
            if isinstance(outcome, e.ChoiceRefused):
                others = [piece for piece in offered if piece.task not in group.tasks]
                problems.append(
                    dependence.why_not_as_part(self._repo, session, outcome, chosen=group.pieces, left_out=others)
                )
            else:
                part = parts.part_of_tasks(session, group, outcome)
                found.append(self._for_what_was_pushed(part, whole))
                passed.append(group)
        if problems:
            raise _refusal(problems, len(groups), self._advice_for(passed))

        first_tasks = {group.tasks[0] for group in groups}
        absorbed = [task for group in groups for task in group.tasks if task not in first_tasks]
        gone = [*absorbed, *(task for task in session.tasks.values() if task.dropped)]
        self._mention_outdated({parts.branch_for_task(session, task) for task in gone}.__contains__)
        return replace(whole, pieces=tuple(chosen)), found

    def _for_what_was_pushed(self, part: Part, whole: Contents) -> Part:
        """Return the part with the reverts that its branch needs. Raise if that has work that the part lacks."""
        receiver = self._remote.fetch_tip(part.branch) if self._remote else None
        if receiver is None:
            return part
        received = received_by(self._repo, self._session, receiver, whole.onto)
        in_base = received_by(self._repo, self._session, None, whole.onto)
        own = {piece.key for piece in part.contents.pieces}
        others = [piece for piece in offered_pieces(whole.pieces, in_base) if piece.key not in own]
        if extra := [piece.task for piece in others if received.has(piece)]:
            raise RametError(
                f"Nothing was pushed: the remote's {part.branch} also holds the work of {selecting.quoted(extra)}, "
                "which this part lacks. Name that too, or close its pull request and delete the branch."
            )
        reverts = tuple(filter(received.still_needs, whole.reverts))
        # The part's own commits start from the base, while new ones must go on from what was pushed.
        return replace(part, contents=replace(part.contents, reverts=reverts, has_history=False))

    def _advice_for(self, passed: Sequence[TaskGroup]) -> str:
        """Return how to open the parts that have passed. A parent's id would stand for its failed children too."""
        passed_tasks = {task for group in passed for task in group.tasks}
        names = []
        for group in passed:
            with_work = [member for task in group.tasks for member in task.family() if member.last_landed]
            if passed_tasks.issuperset(with_work):
                names += selecting.shortest_names(group.tasks)
        if not names:
            return ""
        return f"For the parts that pass: {selecting.command(self._session, 'pr --split tasks', names)}"

    def _by_owners(self) -> tuple[Contents, list[Part]]:
        repo = self._repo
        codeowners = self._codeowners()
        if self._names:
            whole = choose(repo, self._folder, names=self._names, receiver=None, verb="pr", say=self._say)
        else:
            whole = whole_result(repo, self._session)
        changed = repo.changed_files(whole.onto, whole.commit)
        if not changed:
            return whole, []
        existing = set(repo.paths(whole.commit))
        groups = group_by_owners(
            changed,
            codeowners.of,
            renamed=_renamed(repo, whole),
            removed=set(changed) - existing,
            existing=existing,
        )
        self._announce(len(groups))

        prefix = parts.owners_prefix(self._session, self._names)
        cutter = Cutter(repo, whole)
        found = []
        for group in groups:
            no_longer_changed = self._pushed_files(parts.branch_for_owners(prefix, group), whole) - set(changed)
            found.append(parts.part_of_owners(prefix, group, cutter.only({*group.paths, *no_longer_changed})))
        reasons = check_alone(self._folder, onto=whole.onto, commits=[part.contents.commit for part in found])
        if problems := [_why_not(group, reason) for group, reason in zip(groups, reasons, strict=True) if reason]:
            by_tasks = selecting.command(self._session, "pr --split tasks", self._names)
            in_one = selecting.command(self._session, "pr", self._names)
            raise _refusal(problems, len(groups), f"To keep each task's files together: {by_tasks}\nFor one: {in_one}")

        current = {part.branch for part in found}
        self._mention_outdated(lambda branch: branch.startswith(f"{prefix}-") and branch not in current)
        return whole, found

    def _codeowners(self) -> CodeOwners:
        """Return the rules on the base branch, as it was last fetched, or else as the user has it."""
        repo = self._repo
        session = self._session
        branch = base_branch(repo, session.settings, session.start.checkout)
        refs = []
        if repo.git("remote").text:
            remote = self._remote or GitHubRemote(repo, branch, self._options.remote)
            branch = remote.base
            refs.append(f"refs/remotes/{remote.route.target_remote}/{self._options.base or branch or 'HEAD'}")
        if branch := self._options.base or branch:
            refs.append(f"refs/heads/{branch}")
        ref = next(filter(repo.resolve, refs), session.foundation)
        name = ref.split("/", 2)[-1]
        path, codeowners = read_codeowners(repo, ref, name)
        if codeowners.skipped:
            lines = count(len(codeowners.skipped), "invalid line")
            self._say(f"{path} on {name} has {lines}, which GitHub skips too: {listing(codeowners.skipped)}.")
        return codeowners

    def _pushed_files(self, branch: str, whole: Contents) -> set[str]:
        """Return the files that the remote's branch changes. Later work may have changed one of them back."""
        receiver = self._remote.fetch_tip(branch) if self._remote else None
        fork = receiver and self._repo.git("merge-base", whole.onto, receiver, check=False).text
        return set(self._repo.changed_files(fork, receiver)) if receiver and fork else set()

    def _announce(self, number: int) -> None:
        """Say how many parts are about to be checked, or raise if they are too many."""
        if number > MAX_PARTS:
            raise BadInput(
                f"--split {self._options.split} would open {number:,} pull requests, and the limit is {MAX_PARTS}. "
                "Name some of the tasks at a time, or leave --split out."
            )
        if number and self._session.settings.check:
            self._say(f"Checking {count(number, 'part')}, each alone on the base.")

    def _mention_outdated(self, is_outdated: Callable[[str], bool]) -> None:
        if not self._remote or self._options.push_only:
            return
        if urls := [url for branch, url in self._remote.list_pull_requests().items() if is_outdated(branch)]:
            self._say(
                f"The work of these is now dropped, in the base or in another part, so close them: {listing(urls)}"
            )


def _renamed(repo: Repository, whole: Contents) -> dict[str, str]:
    """Return the new path of each renamed file, by its old one."""
    options = ("-r", "-z", "--name-status", "--find-renames", "--diff-filter=R")
    fields = repo.git("diff-tree", *options, whole.onto, whole.commit).fields
    return dict(zip(fields[1::3], fields[2::3], strict=True))


def _why_not(group: OwnerGroup, reason: str) -> str:
    finding, _, evidence = reason.partition("\n")
    owners = listing(group.owners) or "nobody"
    text = f"With only the files that are owned by {owners} ({one_line(listing(group.paths), 500)}), {finding}"
    return f"{text}\n{in_margin(evidence)}" if evidence else text.removesuffix(":") + "."


def _refusal(problems: Sequence[str], total: int, advice: str) -> RametError:
    heading = f"Nothing was pushed: {len(problems)} of {count(total, 'part')} did not pass alone."
    paragraphs = [heading, *list(dict.fromkeys(problems))[:_MAX_EXPLAINED], advice]
    return RametError(plain("\n\n".join(filter(None, paragraphs))))
