"""Reading the options at the start of a command's arguments, as getopt does."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from ramet.supervisor.approvals.words import ANYTHING, Word, literal


class Syntax(Struct, frozen=True):
    """What must be known about a program's arguments to find the command that it runs."""

    valued: str = ""  # the options that take a value, separated by spaces
    operands: int = 0  # how many words stand between the options and the command
    signs: tuple[str, ...] = ("-",)  # what an option starts with


def read_options(
    words: tuple[Word, ...], syntax: Syntax, stop_after: Collection[str] = ()
) -> tuple[dict[str, Word], tuple[Word, ...]]:
    """Return the value of each leading option by its name, and the words that follow the options."""
    options: dict[str, Word] = {}
    valued = syntax.valued.split()
    position = 0
    while position < len(words) and words[position].known_start.startswith(syntax.signs):
        word = words[position]
        position += 1
        if word.text in ("--", "-"):
            break
        if word.text.startswith("--"):
            name, value = _long_option(word.text, valued)
        else:
            switches, name, value = _short_options(word.text, valued)
            options |= dict.fromkeys(switches, literal(""))
        if name in valued and value is None and position < len(words):
            options[name] = words[position]
            position += 1
        else:
            options[name] = replace(word, text=value or "", head="")
        # After a value that may become several words, anything may follow.
        if options[name].many:
            return options, (ANYTHING, *words[position:])
        if name in stop_after:
            break
    return options, words[position:]


def _long_option(text: str, valued: list[str]) -> tuple[str, str | None]:
    """Return the option's name, in full if it abbreviates one that takes a value, and the value that is attached."""
    name, has_value, value = text.partition("=")
    if name not in valued:
        name = next((full for full in valued if full.startswith(name)), name)
    return name, value if has_value else None


def _short_options(text: str, valued: list[str]) -> tuple[list[str], str, str | None]:
    """Split a bundle such as `-abn5` into the switches that come first, the last option, and its attached value."""
    names = [f"-{letter}" for letter in text[1:]]
    if not names:
        return [], text, None
    for index, name in enumerate(names):
        if name in valued:
            return names[:index], name, text[index + 2 :] or None
    return names[:-1], names[-1], None
