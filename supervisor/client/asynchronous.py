"""The client for Trio and asyncio. Each method does what `BlockingClient`'s does, and the waits can be cancelled."""

import os
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Any, Self, TypeVar

import anyio
import anyio.to_thread

from ramet.supervisor.client.attaching import ImagePaths
from ramet.supervisor.client.blocking import BlockingClient
from ramet.supervisor.client.results import Event, PullRequest, Summary, TaskStatus
from ramet.supervisor.client.waiting import wait_cancelled
from ramet.supervisor.log.follow import POLL_SECONDS
from ramet.supervisor.merge.applied import Applied, Undone

T = TypeVar("T")


class Client:
    """A client of one session, for Trio and asyncio. Get one from `start` or `attach`."""

    def __init__(self, blocking: BlockingClient) -> None:
        self._blocking = blocking

    @classmethod
    async def start(cls, repository: str | os.PathLike[str] = ".", /, **settings: object) -> Self:
        return cls(await _in_thread(partial(BlockingClient.start, repository, **settings)))

    @classmethod
    async def attach(cls, session: str | None = None, repository: str | os.PathLike[str] = ".") -> Self:
        return cls(await _in_thread(partial(BlockingClient.attach, session, repository)))

    @property
    def id(self) -> str:
        return self._blocking.id

    async def spawn(
        self,
        prompt: str | None = None,
        *,
        command: str | None = None,
        id: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        effort: str | None = None,
        role: str | None = None,
        needs: Sequence[str] = (),
        race: int | Sequence[str] | None = None,
        check: str | None = None,
        review: bool | None = None,
        timeout: float | str | None = None,
        on_tip: bool = False,
        read_only: bool = False,
        output_schema: dict[str, Any] | None = None,
        must_change: bool | None = None,
        paths: Sequence[str] | None = None,
        artifacts: Sequence[str] | None = None,
        commit_message: str | None = None,
        until: str | None = None,
        max_rounds: int | None = None,
        images: ImagePaths = (),
    ) -> str:
        spawn = partial(
            self._blocking.spawn,
            prompt,
            command=command,
            id=id,
            agent=agent,
            model=model,
            effort=effort,
            role=role,
            needs=needs,
            race=race,
            check=check,
            review=review,
            timeout=timeout,
            on_tip=on_tip,
            must_change=must_change,
            paths=paths,
            artifacts=artifacts,
            commit_message=commit_message,
            until=until,
            max_rounds=max_rounds,
            images=images,
            read_only=read_only,
            output_schema=output_schema,
        )
        return await _in_thread(spawn)

    async def send(self, id: str, text: str, *, interrupt: bool = False, images: ImagePaths = ()) -> None:
        await _in_thread(partial(self._blocking.send, id, text, interrupt=interrupt, images=images))

    async def answer(self, id: str, text: str, *, attempt: int | None = None) -> None:
        await _in_thread(partial(self._blocking.answer, id, text, attempt=attempt))

    async def cancel(self, *ids: str, everything: bool = False) -> list[str]:
        return await _in_thread(partial(self._blocking.cancel, *ids, everything=everything))

    async def merge(self, *ids: str, attempt: int | None = None) -> list[TaskStatus]:
        return await _in_thread(partial(self._blocking.merge, *ids, attempt=attempt))

    async def discard(self, *ids: str) -> list[TaskStatus]:
        return await _in_thread(partial(self._blocking.discard, *ids))

    async def drop(self, *ids: str) -> list[TaskStatus]:
        return await _in_thread(partial(self._blocking.drop, *ids))

    async def wait(self, *ids: str, timeout: float | None = None) -> list[TaskStatus]:
        return await in_cancellable_thread(partial(self._blocking.wait, *ids, timeout=timeout))

    async def tasks(self) -> list[TaskStatus]:
        return await _in_thread(self._blocking.tasks)

    async def diff(self, id: str | None = None) -> str:
        return await _in_thread(partial(self._blocking.diff, id))

    async def apply(
        self,
        *ids: str,
        history: str | None = None,
        signoff: bool | None = None,
        sign: bool | None = None,
        uncommitted: bool = False,
    ) -> Applied:
        apply = partial(
            self._blocking.apply, *ids, history=history, signoff=signoff, sign=sign, uncommitted=uncommitted
        )
        return await _in_thread(apply)

    async def undo_apply(self) -> Undone:
        return await _in_thread(self._blocking.undo_apply)

    async def pr(
        self,
        *ids: str,
        split: str | None = None,
        title: str | None = None,
        body: str | None = None,
        labels: Sequence[str] = (),
        reviewers: Sequence[str] = (),
        base: str | None = None,
        remote: str | None = None,
        history: str | None = None,
        signoff: bool | None = None,
        sign: bool | None = None,
        draft: bool = False,
        dry_run: bool = False,
        push_only: bool = False,
        allow_flagged: bool = False,
    ) -> list[PullRequest]:
        pr = partial(
            self._blocking.pr,
            *ids,
            split=split,
            title=title,
            body=body,
            labels=labels,
            reviewers=reviewers,
            base=base,
            remote=remote,
            history=history,
            signoff=signoff,
            sign=sign,
            draft=draft,
            dry_run=dry_run,
            push_only=push_only,
            allow_flagged=allow_flagged,
        )
        return await _in_thread(pr)

    async def events(self) -> AsyncIterator[Event]:
        batches = self._blocking._batches()
        while (batch := await _in_thread(partial(next, batches, None))) is not None:
            for event in batch:
                yield event
            await anyio.sleep(0 if batch else POLL_SECONDS)

    async def finish(self) -> Summary:
        return await in_cancellable_thread(self._blocking.finish)

    async def stop(self) -> None:
        with anyio.CancelScope(shield=True):
            await _in_thread(self._blocking.stop)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                await in_cancellable_thread(partial(self._blocking.__exit__, None))
        finally:
            await self.stop()


async def _in_thread(job: Callable[[], T]) -> T:
    # Each call has a limiter of its own, so that many waits do not hold up a cancel.
    return await anyio.to_thread.run_sync(job, limiter=anyio.CapacityLimiter(1))


async def in_cancellable_thread(job: Callable[[], T]) -> T:
    """Run a wait in a thread, which is told to give up if the caller is cancelled."""
    cancelled = threading.Event()

    def wait() -> T:
        wait_cancelled.set(cancelled)
        return job()

    try:
        return await anyio.to_thread.run_sync(wait, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))
    finally:
        cancelled.set()
