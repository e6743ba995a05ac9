"""From `/name` at the start of the user's own text, or from `--skill`, to the skills that an agent gets."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions.skills.library import Library, discover
from ramet.supervisor.log import events as e
from ramet.supervisor.log.fold import PLAN_SKILL
from ramet.supervisor.log.states import WITH_WORKER, State
from ramet.supervisor.log.task import Task

INVOCATION = r"/([\w-]+(?:\.[\w-]+)*)[:,.;]?"


class Invoker:
    def __init__(self, root: Path) -> None:
        self.loaded: dict[str, e.Skill] = {}
        self._root = root

    @cached_property
    def _library(self) -> Library:
        return discover(self._root)

    @property
    def events(self) -> list[e.Event]:
        return [*map(e.SkillLoaded, self.loaded.values())]

    def for_task(self, task: e.TaskAdded, more: Sequence[str] = ()) -> e.TaskAdded:
        names = self._load(task.spec.prompt, more) if task.spec.prompt else ()
        if PLAN_SKILL in names and (len(task.spec.lanes) > 1 or task.spec.read_only):
            raise BadInput(
                f'"{task.spec.id}" asks for a plan, which one agent makes and then carries out. Drop "race" and '
                '"read_only".'
            )
        return replace(task, skills=names) if names else task

    def for_message(self, task: Task, message: e.MessageSent) -> e.MessageSent:
        names = self._load(message.text, ())
        if PLAN_SKILL in names and (task.state in (*WITH_WORKER, State.PAUSED) or len(task.lanes) > 1):
            raise BadInput(
                f'"{task.id}" can write to its files now, so it cannot be held to a plan. Let it finish first.'
            )
        return replace(message, skills=names)

    def _load(self, text: str, more: Sequence[str]) -> tuple[str, ...]:
        word = re.match(rf"{INVOCATION}(?:\s|$)", text.lstrip())
        names = tuple(dict.fromkeys([*([word[1]] if word and self._is_meant(word[1]) else []), *more]))
        for name in names:
            if name not in self.loaded:
                self.loaded[name] = self._library.find(name).load()
        return names

    def _is_meant(self, word: str) -> bool:
        """Other words, such as a route or a folder, stay text. A slip must not let `/plan` run without its gate."""
        known = [*self._library.skills, *(folder.name for folder in self._library.broken)]
        slip = sorted(word.lower()) == sorted(PLAN_SKILL) or re.fullmatch("(?i)pla[mb]|plann|pl[sq]n|pln", word)
        return word in known or bool(slip)
