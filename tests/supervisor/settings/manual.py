"""Write the table of docs/settings.md from the declarations of the settings. `make docs` runs this."""

from pathlib import Path

from ramet.supervisor.settings.catalog import SETTINGS
from ramet.supervisor.settings.declaration import STARTING_COMMANDS, Change, Merge

PAGE = Path(__file__).parents[3] / "docs/settings.md"
MARKER = "<!-- `make docs` writes the rest of this page from supervisor/settings/schema.py. -->\n"
HEADINGS = ("Setting", "Flag", "Default", "Needs trust", "Can change", "Meaning")
CHANGES = {Change.NEVER: "No", Change.ON_RESUME: "On `resume`", Change.ANY_TIME: "At any time"}
MERGES = {Merge.ADD: "All sources add up.", Merge.BY_NAME: "All sources add up, by name."}


def flag_cell(entry):
    option = entry.declared.option
    if option is None:
        return "none"
    cell = f"`{entry.flag}`"
    if option.short:
        cell += f", `{option.short}`"
    if not set(STARTING_COMMANDS) <= set(option.commands):
        cell += " (only " + ", ".join(f"`{command}`" for command in entry.commands) + ")"
    return cell


def default_cell(entry):
    if isinstance(entry.default, tuple) and entry.default:
        return ", ".join(f"`{item}`" for item in entry.default)
    # Outside code, Markdown would take "<session>" for a tag.
    if isinstance(entry.default, str) or "<" in entry.default_text:
        return f"`{entry.default_text}`"
    return entry.default_text


def row(entry):
    declared = entry.declared
    trust = "No file may set it" if declared.only_a_flag_may else declared.trust.value
    meaning = declared.doc
    if declared.merge in MERGES:
        meaning += " " + MERGES[declared.merge]
    return f"`{entry.name}`", flag_cell(entry), default_cell(entry), trust, CHANGES[declared.change], meaning


def current_page():
    """Return the page as it should be: its own text up to the marker, and then the table."""
    rows = [HEADINGS, ["---"] * len(HEADINGS), *map(row, SETTINGS.values())]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in rows)
    text = PAGE.read_text(encoding="utf-8")
    return f"{text[: text.index(MARKER)]}{MARKER}\n{table}"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
