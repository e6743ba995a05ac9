"""Things that are delivered together."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Groups(Generic[T]):
    """Each thing begins as a group of its own, and groups are then joined."""

    def __init__(self, things: Iterable[T]) -> None:
        self._group_of = {thing: {thing} for thing in things}

    def of(self, thing: T) -> set[T]:
        """Return the thing with all that it has been joined to."""
        return self._group_of[thing]

    def join(self, first: T, second: T) -> bool:
        """Put the two into one group, and return whether they were apart."""
        smaller, larger = sorted([self.of(first), self.of(second)], key=len)
        if smaller is larger:
            return False
        larger.update(smaller)
        self._group_of.update(dict.fromkeys(smaller, larger))
        return True

    def all(self) -> list[list[T]]:
        """Return the groups. They and their members are in the order in which the things were given."""
        members: dict[int, list[T]] = {}
        for thing, group in self._group_of.items():
            members.setdefault(id(group), []).append(thing)
        return list(members.values())
