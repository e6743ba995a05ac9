"""The history in which work is delivered."""

from dataclasses import dataclass

from ramet.supervisor.settings.schema import Settings


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The settings `history`, `signoff` and `sign`, as they hold for one delivery."""

    history: str = "merge"
    signoff: bool = False
    sign: bool = False

    @property
    def options(self) -> list[str]:
        """The options that ask for this shape."""
        options = [f"--history {self.history}"]
        if self.signoff:
            options.append("--signoff")
        if self.sign:
            options.append("--sign")
        return options

    @classmethod
    def of(
        cls, settings: Settings, *, history: str | None = None, signoff: bool | None = None, sign: bool | None = None
    ) -> "Shape":
        """Return the shape that the flags ask for. Where one is None, the setting holds."""
        return cls(
            history=history or settings.history,
            signoff=settings.signoff if signoff is None else signoff,
            sign=settings.sign if sign is None else sign,
        )
