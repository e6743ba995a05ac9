"""A line's tip: what the check makes of it, and whether that counts as green."""

from collections.abc import Sequence

from ramet.supervisor.log import events as e
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.model import Line
from ramet.supervisor.log.task import Attempt
from ramet.supervisor.merge.baseline import Baselines, Standing
from ramet.supervisor.merge.checks import CheckResult
from ramet.supervisor.merge.lines import Lines
from ramet.supervisor.merge.queueing.criteria import Criteria
from ramet.supervisor.text import count, listing, one_line, tail


class Tip:
    """Judges and moves the tip of one line, for that line's queue."""

    def __init__(self, number: int, journal: Journal, baselines: Baselines, lines: Lines) -> None:
        self.is_moving = False  # it stays set if a move fails, since the ref may then be behind the log
        self._number = number
        self._journal = journal
        self._state = journal.state
        self._baselines = baselines
        self._lines = lines
        self._examined: str | None = None  # the last commit whose known failures were found afresh

    @property
    def line(self) -> Line:
        return self._state.lines[self._number]

    @property
    def has_nothing_to_check(self) -> bool:
        criteria = Criteria.of(self._state, self._number)
        return not criteria.check and not criteria.goal_check

    @property
    def fails_unexplained(self) -> bool:
        """Whether the check fails on the tip, and no list of tests accounts for that."""
        return self.line.green is False and not self.line.known_failures

    async def move(
        self, new: str, green: bool | None, attempts: Sequence[Attempt] = (), known: tuple[str, ...] = ()
    ) -> None:
        self.is_moving = True
        await self._lines.move(self._number, new, green, attempts, known)
        self.is_moving = False

    async def is_green(self, standing: Standing) -> bool:
        """Return whether a commit with this standing may be the result. `allow` spares only what fails on the base."""
        if not standing.known_failures or self._state.settings.known_failures == "deny":
            return standing.passes
        root = self._state.lines.get(e.ROOT)  # there is none under `--pr-each`
        if root and root.green:
            return set(standing.known_failures) <= set(root.known_failures)
        base = await self._baselines.assess(self._state.settings.check or "", self._state.start.base)
        return set(standing.known_failures) <= set(base.known_failures)

    async def check_base(self, *, is_idle: bool) -> None:
        """Find out how the root line stands before any work lands. After `resume --retry`, look at a red one again."""
        if self.line.green is None:
            standing = await self.assess()
            if not standing.passes:
                self._journal.append(e.Noticed(self._describe(standing)))
        elif not self.line.green and self._state.retrying and is_idle:
            await self.assess()

    async def assess(self) -> Standing:
        """Run the check on the tip, and record how it stands if the line is still there."""
        tip = self.line.tip
        command = Criteria.of(self._state, self._number).command(self._state, ())
        standing = await self._baselines.assess(command, tip)
        self._examined = tip
        await self._record(tip, standing)
        return standing

    async def without_mended(self, commit: str, known: tuple[str, ...]) -> Standing | CheckResult:
        """Return the standing of a commit that has passed without the `known` failures, or a run that fails it."""
        if not known:
            return Standing()
        command = Criteria.of(self._state, self._number).command(self._state, ())
        standing = await self._baselines.without_mended(command, commit, known)
        self._examined = commit
        return standing

    async def drop_mended_failures(self) -> None:
        """Take the tests that landed work has mended off the known failures, so that they count from now on."""
        line = self.line
        tip = line.tip
        known = line.known_failures
        if not known or line.green is None or tip in (self._examined, self._state.start.base):
            return
        standing = await self.without_mended(tip, known)
        if isinstance(standing, CheckResult):
            await self._record(tip, Standing(is_unexplained=True))
        elif standing.known_failures != known:
            await self._record(tip, standing)

    async def _record(self, tip: str, standing: Standing) -> None:
        green = await self.is_green(standing)
        if self.line.tip == tip:
            await self.move(tip, green, known=standing.known_failures)

    def _describe(self, standing: Standing) -> str:
        state = self._state
        known = standing.known_failures
        held_back = f"Work is merged onto {state.line_ref(e.ROOT)}, and the branch is made once the check passes there."
        parts = ["The check already fails on the base, so no task is blamed for it."]
        if known:
            parts.append(f"It passes without {count(len(known), 'test')}: {one_line(listing(known), 500)}.")
            parts.append("Work that breaks anything else is rejected.")
        if not self.line.green:
            parts.append(held_back)
        if known and state.settings.known_failures == "deny":
            parts.append("With --known-failures allow, those tests do not count.")
        if known:
            return " ".join(parts)
        if state.settings.known_failures == "allow":
            parts.append("known_failures cannot help, since the failure is not one of tests that Ramet can name.")
        return f"{' '.join(parts)}\n{tail(standing.output)}"
