"""`ramet pr` in two steps, between which the user may read and edit. `prepare` pushes nothing, and `publish` does."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ramet.supervisor.client import jobs, processes
from ramet.supervisor.client.delivery import Say, adopt_users_commits
from ramet.supervisor.client.lookup import repository_of, require_commits, require_stored
from ramet.supervisor.client.preparing import prepare_delivery, shape_and_record, shape_for
from ramet.supervisor.client.splitting import Splitter
from ramet.supervisor.delivery.contents import Contents
from ramet.supervisor.delivery.pieces import pieces_of
from ramet.supervisor.delivery.received import received_by
from ramet.supervisor.delivery.shape import Shape
from ramet.supervisor.errors import BadInput, RametError
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.model import Session
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.merge.protected import protected_paths
from ramet.supervisor.merge.result_branch import require_adopted
from ramet.supervisor.publish import edits, parts
from ramet.supervisor.publish.description import title_and_body
from ramet.supervisor.publish.proposals import SPLITS, Prepared, Proposal, Published, PullRequestOptions
from ramet.supervisor.publish.refusals import PushRefused
from ramet.supervisor.publish.remote import GitHubRemote, base_branch, require_gh
from ramet.supervisor.publish.unpushed import about_unpushed
from ramet.supervisor.settings.schema import HISTORIES
from ramet.supervisor.text import listing, one_line
from ramet.supervisor.textfile import read_text


def prepare(folder: SessionFolder, options: PullRequestOptions, say: Say) -> Prepared:
    """Return the proposals that the options ask for, each with a checked commit."""
    if options.history not in (None, *HISTORIES):
        raise BadInput(f'"{one_line(str(options.history))}" is no history. Choose one of {listing(HISTORIES)}.')
    if options.split not in (None, *SPLITS):
        raise BadInput(f'Work cannot be split by "{one_line(str(options.split))}". Choose one of {listing(SPLITS)}.')
    repo = repository_of(folder)
    session = _require_result(repo, folder, say)
    names = sorted(session.ids_of(options.names))
    changes_nothing = session.result and not repo.changed_files(session.foundation, session.result)
    if changes_nothing and not _may_have_pushed_dropped_work(repo, session, options):
        return Prepared()

    remote = None if options.dry_run else _remote(repo, session, options, say)
    if remote and not options.push_only:
        require_gh()
    proposer = _Proposer(repo, folder, options, remote, say)
    proposals = proposer.propose_parts() if options.split else proposer.propose(names)
    if proposals and (warning := about_unpushed(repo, session, options)):
        say(warning)
    return Prepared(proposals=tuple(proposals), destination=_destination(remote, options) if remote else "")


def publish(folder: SessionFolder, options: PullRequestOptions, prepared: Prepared, say: Say) -> Published:
    """Push each proposal, and open its pull request unless one is open. A dry run does neither."""
    if options.dry_run or not prepared.proposals:
        return Published(session=folder.id, pull_requests=prepared.proposals)
    repo = repository_of(folder)
    remote = _remote(repo, folder.read(), options, say)
    for proposal in prepared.proposals:
        if not options.push_only and not proposal.url:
            edits.require_acceptable(proposal)

    sent: list[Proposal] = []
    for proposal in prepared.proposals:
        try:
            sent.append(_send(repo, remote, proposal, options))
        except RametError as error:
            raise RametError("\n".join([str(error), *_advice(error, folder, proposal, sent)])) from None
        if sent[-1].created:
            edits.edit_path(folder, proposal.branch).unlink(missing_ok=True)
    first = sent[0]
    return Published(
        session=folder.id,
        remote=remote.name,
        branch=first.branch,
        commit=first.commit,
        url=first.url,
        created=first.created,
        pull_requests=tuple(sent),
    )


def prepare_in_subprocess(folder: SessionFolder, options: PullRequestOptions, say: Say | None = None) -> Prepared:
    """Do as `prepare` does, in a process of its own."""
    job = jobs.Propose(folder=str(folder.path), options=options)
    return processes.run_operation(job, repository_of(folder).root, Prepared, say)


def publish_in_subprocess(
    folder: SessionFolder, options: PullRequestOptions, prepared: Prepared, say: Say | None = None
) -> Published:
    """Do as `publish` does, in a process of its own."""
    job = jobs.Publish(folder=str(folder.path), options=options, prepared=prepared)
    return processes.run_operation(job, repository_of(folder).root, Published, say)


def _require_result(repo: Repository, folder: SessionFolder, say: Say) -> Session:
    """Return the session with the user's commits on its result branch, or raise if it has nothing to be pushed."""
    session = require_commits(folder)
    require_stored(repo, session, session.result)
    if session.start.dirty:
        raise BadInput(
            "This session began with --dirty, so its result holds your uncommitted changes, and is not pushed. "
            "Run `ramet apply`, then commit and push yourself."
        )
    if session.settings.pr_each:
        raise BadInput(
            f"Session {session.id} ran with --pr-each, so each task has its own pull request. `ramet ps` lists them."
        )
    session = adopt_users_commits(repo, folder, session, say, "Nothing was pushed")
    if session.result is None:
        raise RametError(f"Session {session.id} has no result on which the check passed, so nothing was pushed.")
    require_adopted(repo, session)
    return session


def _may_have_pushed_dropped_work(repo: Repository, session: Session, options: PullRequestOptions) -> bool:
    """Return whether the whole result is asked for, and a remote may have work that has since been taken out of it."""
    if options.names or options.split or not session.drops:
        return False
    return bool(repo.refs(f"refs/remotes/*/{session.start.branch}"))


def _remote(repo: Repository, session: Session, options: PullRequestOptions, say: Say) -> GitHubRemote:
    return GitHubRemote(repo, base_branch(repo, session.settings, session.start.checkout), options.remote, on_wait=say)


def _destination(remote: GitHubRemote, options: PullRequestOptions) -> str:
    if options.push_only:
        return f"It is pushed to {remote.name}."
    base = options.base or remote.base or "the default branch"
    repository = f" of {remote.route.target}" if remote.route.target else ""
    return f"It is pushed to {remote.name}, to be merged into {base}{repository}."


class _Proposer:
    """Makes the proposals of one `ramet pr`. In a dry run there is no remote."""

    def __init__(
        self,
        repo: Repository,
        folder: SessionFolder,
        options: PullRequestOptions,
        remote: GitHubRemote | None,
        say: Say,
    ) -> None:
        self._repo = repo
        self._folder = folder
        self._options = options
        self._remote = remote
        self._say = cache(say)  # what holds for every part is said once

    def propose(self, names: Sequence[str]) -> list[Proposal]:
        """Return the proposal for these tasks, or else for the whole result. There is none if they change nothing."""
        branch = parts.branch_for(self._folder.read(), names)
        receiver = self._tip_of(branch)
        shape = self._shape(receiver)
        contents = prepare_delivery(
            self._repo, self._folder, names=names, shape=shape, receiver=receiver, say=self._say, verb="pr"
        )
        session = self._folder.read()  # a subset has just been checked
        if not self._repo.changed_files(session.foundation, contents.commit):
            return [] if names else self._propose_to_empty(branch, receiver, contents)
        self._judge_flagged(session, contents)
        if receiver and names:
            contents = _with_what_was_pushed(self._repo, session, contents)
        proposal = self._proposal(branch, receiver, contents)
        if self._options.push_only or proposal.url:
            return [proposal]
        title, body = title_and_body(self._repo, session, contents, is_whole=not names)
        proposal = self._as_edited(replace(proposal, title=title, body=body))
        # The options come before an edit that was never sent.
        given_body = self._options.body
        title = self._options.title or proposal.title
        return [replace(proposal, title=title, body=proposal.body if given_body is None else given_body)]

    def _propose_to_empty(self, branch: str, receiver: str | None, contents: Contents) -> list[Proposal]:
        """Return the proposal that takes the last work out of a pushed branch. No pull request is opened for that."""
        if receiver is None or not self._repo.changed_files(receiver, contents.commit):
            return []
        proposal = self._proposal(branch, receiver, contents)
        return [proposal] if self._options.push_only or proposal.url else []

    def propose_parts(self) -> list[Proposal]:
        """Return a proposal for each part of a split. None is shaped or signed until all have passed."""
        repo = self._repo
        options = self._options
        whole, found = Splitter(repo, self._folder, options, self._remote, self._say).split()
        if not found:
            return []
        session = self._folder.read()
        for part in found:
            self._judge_flagged(session, part.contents)
        texts = [title_and_body(repo, session, part.contents) for part in found]
        whole_title = options.title or title_and_body(repo, session, whole, is_whole=not options.names)[0]
        titles = [options.title or title for title, _ in texts]
        titles = parts.told_apart(titles, found, always=options.split == "owners" or bool(options.title))

        proposals = []
        for index, part in enumerate(found):
            receiver = self._tip_of(part.branch)
            shaped = shape_and_record(
                repo, self._folder, part.contents, shape=self._shape(receiver), receiver=receiver, say=self._say
            )
            proposal = self._proposal(part.branch, receiver, shaped)
            if not options.push_only and not proposal.url:
                introduction = parts.introduction(part, index + 1, len(found), whole_title)
                body = texts[index][1] if options.body is None else options.body
                proposal = self._as_edited(replace(proposal, title=titles[index], body=f"{introduction}\n\n{body}"))
            proposals.append(proposal)
        return proposals

    def _tip_of(self, branch: str) -> str | None:
        return self._remote.fetch_tip(branch) if self._remote else None

    def _proposal(self, branch: str, receiver: str | None, contents: Contents) -> Proposal:
        """Return a proposal without a title and a body. It has an address if its pull request is open."""
        if receiver:
            self._require_fast_forward(branch, receiver, contents.commit)
        if receiver and (self._options.history or self._options.signoff or self._options.sign):
            self._say(f"The remote has {branch} already. Its commits stay as they are, and only new ones are shaped.")
        tasks = dict.fromkeys(piece.task.id for piece in contents.pieces if not piece.task.added.sync)
        url = None
        if self._remote and not self._options.push_only:
            url = self._remote.find_pull_request(branch)
        return Proposal(branch=branch, commit=contents.commit, tasks=tuple(tasks), url=url)

    def _shape(self, receiver: str | None) -> Shape:
        options = self._options
        # Signing may ask for a passphrase, which a dry run has no use for.
        sign = False if options.dry_run else options.sign
        session = self._folder.read()
        return shape_for(
            self._repo, session, receiver, self._say, history=options.history, signoff=options.signoff, sign=sign
        )

    def _judge_flagged(self, session: Session, contents: Contents) -> None:
        changed = self._repo.changed_files(session.foundation, contents.commit)
        paths = protected_paths(self._repo, session, changed)
        if self._options.flagged or not paths:
            return
        reason = (
            f"changes {listing(paths)}, which can act outside any sandbox, "
            "as a workflow does when it is pushed. Read it with `ramet diff`, then pass --allow-flagged."
        )
        if not self._options.dry_run:
            raise RametError(f"Nothing was pushed: the result {reason}")
        self._say(f"This would not be pushed, since it {reason}")

    def _require_fast_forward(self, branch: str, receiver: str, commit: str) -> None:
        if self._repo.is_ancestor(receiver, commit) or self._repo.is_ancestor(commit, receiver):
            return
        cure = (
            f"To check them with the result and bring them in: ramet sync --session {self._folder.id} {receiver[:12]}"
        )
        if self._options.split:
            # A sync would make this part the base of all the others.
            cure = f"Merge {commit[:12]}, which has this part's new work, into that branch, and run this again."
        raise RametError(
            f"Nothing was pushed: the remote's {branch} has commits that this work lacks, and a push is never "
            f"forced. {cure}"
        )

    def _as_edited(self, proposal: Proposal) -> Proposal:
        """Return the proposal with the title and the body of an edit that was never sent, if there is one."""
        edit = edits.edit_path(self._folder, proposal.branch)
        if edit.exists() and (text := read_text(edit).strip()):
            self._say(f"This is the title and body as you edited them. To start again, delete {edit}")
            return edits.with_text(proposal, text)
        return proposal


def _with_what_was_pushed(repo: Repository, session: Session, contents: Contents) -> Contents:
    """Return a subset's contents with the pieces that its branch had already, since its pull request shows all."""
    held = received_by(repo, session, contents.commit, session.foundation)
    in_foundation = received_by(repo, session, None, session.foundation)
    pieces = [piece for piece in pieces_of(repo, session) if held.has(piece) and not in_foundation.has(piece)]
    return replace(contents, onto=session.foundation, pieces=tuple(pieces))


def _send(repo: Repository, remote: GitHubRemote, proposal: Proposal, options: PullRequestOptions) -> Proposal:
    """Push one proposal, and return it with the address of its pull request."""
    tip = remote.fetch_tip(proposal.branch)
    # Someone may have pushed on top of this very commit.
    if tip is None or not repo.is_ancestor(proposal.commit, tip):
        remote.push(proposal.commit, proposal.branch)
        proposal = replace(proposal, pushed=True)
    if options.push_only:
        return proposal
    try:
        return _open(remote, proposal, options)
    except RametError as error:
        raise RametError(
            f"{error}\n{proposal.branch} was pushed all the same. You can run the command again."
        ) from None


def _open(remote: GitHubRemote, proposal: Proposal, options: PullRequestOptions) -> Proposal:
    if url := proposal.url or remote.find_pull_request(proposal.branch):
        remote.add_to_pull_request(url, labels=options.labels, reviewers=options.reviewers)
        return replace(proposal, url=url)
    url = remote.create_pull_request(
        proposal.branch,
        proposal.title,
        proposal.body,
        base=options.base,
        draft=options.draft,
        labels=options.labels,
        reviewers=options.reviewers,
    )
    return replace(proposal, url=url, created=True)


def _advice(error: RametError, folder: SessionFolder, failed: Proposal, sent: Sequence[Proposal]) -> list[str]:
    """Return what the user should know when a proposal could not be sent."""
    lines = []
    if isinstance(error, PushRefused):
        lines += error.advice(_shapes_of(folder.read(), failed.commit), "Run it again with")
    if edits.edit_path(folder, failed.branch).exists():
        lines.append("Your edit of the title and body is kept for the next `ramet pr`.")
    if sent:
        lines.append(f"That was {failed.branch}. These were sent before it, and the same command sends the rest:")
        lines += [f"  {proposal.url or proposal.branch}" for proposal in sent]
    return lines


def _shapes_of(session: Session, commit: str) -> list[Shape]:
    """Return the shape of each delivery that has made this commit."""
    return [
        Shape(history=made.history or "merge", signoff=made.signoff, sign=made.sign)
        for made in session.deliveries
        if made.commit == commit
    ]
