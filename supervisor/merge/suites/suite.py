"""A check whose runners are known: which stage each test belongs to, and which steps run some or all of the tests."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ramet.supervisor.merge.suites.chain import Chain, Stage
from ramet.supervisor.merge.suites.runner import Runner, Step

# A longer command could not be given to `bash -c`.
MAX_COMMAND_BYTES = 100_000


@dataclass(frozen=True)
class Planned:
    """A step, and its place in the check."""

    stage: Stage
    step: Step
    runner: Runner | None = None
    scratch: str = ""


class Suite:
    """The stages of a check, and the runners of those that run tests.

    If several stages use one runner, the names of the later ones' tests end in `(run 2)` and so on. A known failure of
    one then excuses nothing in another, which may run the same test in another folder or on another database.
    """

    def __init__(self, chain: Chain, runners: Mapping[Stage, Runner]) -> None:
        self.chain = chain
        self._runners = runners
        self._suffixes: dict[Stage, str] = {}
        runs: Counter[str | None] = Counter()
        for stage, runner in runners.items():
            runs[runner.family] += 1
            is_later = runner.family is not None and runs[runner.family] > 1
            self._suffixes[stage] = f" (run {runs[runner.family]})" if is_later else ""

    def full_name(self, stage: Stage, name: str) -> str:
        """Return the name by which the queue knows a test of this stage."""
        return name + self._suffixes[stage]

    def still_run(self, stage: Stage, known: Sequence[str]) -> list[str]:
        """Return the known failures that belong to this stage, and that its runner cannot leave out."""
        runner = self._runners.get(stage)
        # Without a family, a name does not tell which stage runs it.
        if not runner or not runner.family or runner.deselects:
            return []
        return [self.full_name(stage, name) for name in self._names_in(stage, known)]

    def whole(self, scratch: str, skipped: Sequence[str]) -> list[Planned]:
        """Return the steps of the whole check."""
        plan = []
        for number, stage in enumerate(self.chain.stages()):
            if runner := self._runners.get(stage):
                folder = f"{scratch}/{number}"
                plan.append(Planned(stage, runner.whole(folder, self._names_in(stage, skipped)), runner, folder))
            else:
                plan.append(Planned(stage, Step(stage.text)))
        return plan

    def subset(self, scratch: str, names: Sequence[str]) -> list[Planned]:
        """Return the steps that run these tests, with the other stages before them, which they may need."""
        plan = []
        for number, (stage, its_names) in enumerate(self._needed_for(names).items()):
            if its_names:
                runner = self._runners[stage]
                folder = f"{scratch}/{number}"
                plan += [Planned(stage, step, runner, folder) for step in runner.subset(folder, its_names)]
            else:
                plan.append(Planned(stage, Step(stage.text)))
        return plan

    def rerun(self, names: Sequence[str]) -> str | None:
        """Return the command with which a person runs these tests, or None if they cannot be run alone."""
        needed = self._needed_for(names)
        if {self.full_name(stage, name) for stage, its_names in needed.items() for name in its_names} != set(names):
            return None
        texts = {}
        for stage, its_names in needed.items():
            text = self._runners[stage].rerun(its_names) if its_names else stage.text
            if text is None:
                return None
            texts[stage] = text
        command = self.chain.spell(texts.get)
        if len(command.encode()) > MAX_COMMAND_BYTES:
            # The names fit in no command, so a person runs all of their stages.
            return self.chain.spell({stage: stage.text for stage in needed}.get)
        return command or None

    def _needed_for(self, names: Sequence[str]) -> dict[Stage, list[str]]:
        """Return the stages that these tests need, in order, each with those of the tests that it runs."""
        needed: dict[Stage, list[str]] = {}
        waiting: dict[Stage, list[str]] = {}
        for stage in self.chain.stages():
            if stage not in self._runners:
                waiting[stage] = []
            elif its_names := self._names_in(stage, names):
                needed |= waiting
                needed[stage] = its_names
        return needed

    def _names_in(self, stage: Stage, names: Sequence[str]) -> list[str]:
        """Return those of the names that may belong to the stage, as its runner knows them."""
        suffix = self._suffixes[stage]
        if suffix:
            bare = [name.removesuffix(suffix) for name in names if name.endswith(suffix)]
        else:
            others = tuple(filter(None, self._suffixes.values()))
            bare = [name for name in names if not name.endswith(others)]
        return [name for name in bare if self._runners[stage].owns(name)]
