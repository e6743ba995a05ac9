"""Merging the values of all sources into one `Settings`. Nothing here reads a file or a variable."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field

from ramet.supervisor.settings.catalog import SETTINGS
from ramet.supervisor.settings.declaration import Merge
from ramet.supervisor.settings.schema import Settings

Values = Mapping[str, Any]


class Sources(Struct, frozen=True, kw_only=True):
    """The checked values that each source gives, by the name of the setting."""

    user: Values = field(default_factory=dict)
    repository: Values = field(default_factory=dict)
    variables: Values = field(default_factory=dict)
    task_file: Values = field(default_factory=dict)
    flags: Values = field(default_factory=dict)

    @property
    def weakest_first(self) -> tuple[Values, ...]:
        return (self.user, self.repository, self.variables, self.task_file, self.flags)


def merge(sources: Sources) -> Settings:
    """Return the settings that result from the sources. A setting that none of them gives has its default."""
    merged: dict[str, Any] = {}
    for source in sources.weakest_first:
        for name, value in source.items():
            if name in merged:
                merged[name] = _combine(SETTINGS[name].declared.merge, merged[name], value)
            else:
                merged[name] = value
    return Settings(**merged)


def in_force(values: Values, *stronger: Values) -> dict[str, Any]:
    """Return those of one source's values that none of the stronger sources replaces."""
    replaced = {name for source in stronger for name in source if SETTINGS[name].declared.merge is Merge.REPLACE}
    return {name: value for name, value in values.items() if name not in replaced}


def _combine(rule: Merge, weaker: Any, stronger: Any) -> Any:
    match rule:
        case Merge.REPLACE:
            return stronger
        case Merge.ADD:
            return weaker + stronger
        case Merge.BY_NAME:
            return weaker | stronger
