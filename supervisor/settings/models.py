"""What the user says about models, and to which of them a repository may be sent."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from ramet.supervisor.settings.values import COMMA_SEPARATED, Flag, Name, Names, OneOrMany

_Price = Annotated[float, Meta(ge=0, le=1e6, description="dollars for a million tokens, such as 3.00")]
_Api = Annotated[Literal["chat", "responses"], Meta(description='"chat" or "responses"')]
_Effort = Annotated[
    Literal["low", "medium", "high", "xhigh", "max"], Meta(description='"low", "medium", "high", "xhigh" or "max"')
]
_Hosts = Annotated[
    tuple[Annotated[str, Meta(pattern=r"^[\w.*:\[\]-]+\Z")], ...],
    Meta(description='a list of hosts, such as ["api.anthropic.com", "*.example.org"], with no https:// or path'),
    COMMA_SEPARATED,
]


class ModelTable(Struct, frozen=True, omit_defaults=True):
    """The facts that the user gives about a model, or about all models that match a pattern."""

    api: _Api | None = None
    context: Annotated[int, Meta(ge=4000, description="a number of tokens, 4000 or more")] | None = None
    effort: _Effort | None = None
    trains: Flag = False
    input_price: _Price | None = None
    output_price: _Price | None = None
    cached_price: _Price | None = None

    def __post_init__(self) -> None:
        has_a_price = any(price is not None for price in (self.input_price, self.output_price, self.cached_price))
        if has_a_price and (self.input_price is None or self.output_price is None):
            raise ValueError('a price needs both "input_price" and "output_price".')


class Restriction(Struct, frozen=True, omit_defaults=True):
    """The models and hosts to which a repository may be sent. None allows all, and an empty list allows none."""

    models: Names | None = None
    hosts: _Hosts | None = None
    training: Flag = True


ModelTables = Annotated[dict[Name, ModelTable], Meta(description='[models."NAME"] tables')]
Restrictions = Annotated[
    tuple[Restriction, ...], Meta(description='a [restrict] table with "models", "hosts" or "training"'), OneOrMany()
]


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name.lower(), pattern.lower())


def facts_of(model: str, tables: Mapping[str, ModelTable]) -> ModelTable:
    """Return the facts from all tables that match the model. A longer pattern wins, but none can turn `trains` off."""
    facts: dict[str, object] = {}
    matching = [pattern for pattern in tables if matches(model, pattern)]
    for pattern in sorted(matching, key=len):
        table = tables[pattern]
        if table.input_price is not None:
            # The prices of one table go together, so a shorter pattern's cached price does not carry over.
            facts["cached_price"] = None
        for key, value in asdict(table).items():
            if value is not None and value is not False:
                facts[key] = value
    return ModelTable(**facts)  # type: ignore[arg-type]
