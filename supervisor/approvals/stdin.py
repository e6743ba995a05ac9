"""Working out what a stage reads on its standard input, since a shell would run that text."""

import re

from msgspec.structs import replace

from ramet.supervisor.approvals.stages import Redirect, Stage
from ramet.supervisor.approvals.words import ANYTHING, Word, is_system_program, literal

_MAX_PRINTF_VALUES = 100


def is_stream(word: Word) -> bool:
    """Return whether a word names a pipe or a descriptor, and not a stored file."""
    return word.source.startswith("<(") or word.text.startswith(("/dev/stdin", "/dev/fd/", "/proc/self/fd/"))


def input_redirect(stage: Stage) -> Redirect | None:
    """Return the redirection that the stage reads from, without a leading 0 in its operator."""
    for redirect in reversed(stage.redirects):
        if re.match("0?<", redirect.operator):
            return Redirect(redirect.operator.lstrip("0"), redirect.target)
    return None


def input_text(stage: Stage) -> Word | None:
    """Return the text that the stage reads: `ANYTHING` if that is not known, and None if it is a stored file."""
    if redirect := input_redirect(stage):
        if redirect.operator == "<<<":
            return redirect.target
        if redirect.operator == "<&" or is_stream(redirect.target):
            return ANYTHING
        return None
    if stage.upstream and len(stage.upstream[-1]) == 1:
        return _output_of(stage.upstream[-1][0])
    return ANYTHING


def _output_of(writer: Stage) -> Word:
    arguments = writer.argv[1:]
    if writer.program == "cat" and not arguments:
        redirect = input_redirect(writer)
        if redirect and redirect.operator == "<<<":
            return redirect.target
    if writer.program not in ("echo", "printf") or not arguments or not is_system_program(writer.argv[0]):
        return ANYTHING
    texts = [word.text for word in arguments]
    text, certain = _echo(texts) if writer.program == "echo" else _printf(texts)
    return replace(literal(text), literal=certain and all(word.literal for word in arguments))


def _echo(arguments: list[str]) -> tuple[str, bool]:
    """Return what `echo` prints, and whether that is certain."""
    text = re.sub(r"^(-[neE]+ )+", "", " ".join(arguments))
    # Whether echo reads escapes depends on its options and on the shell's.
    certain = "\\" not in text
    return text.replace("\\n", "\n"), certain


def _printf(arguments: list[str]) -> tuple[str, bool]:
    """Return what `printf` prints, and whether that is certain. Only a format with at most one `%s` is understood."""
    template = arguments[0].replace("\\n", "\n")
    values = arguments[1:] or [""]
    understood = not re.search(r"^-|\\|%(?!s)", template) and template.count("%s") <= 1
    text = "".join(template.replace("%s", value) for value in values[:_MAX_PRINTF_VALUES])
    return text, understood and len(arguments) <= _MAX_PRINTF_VALUES
