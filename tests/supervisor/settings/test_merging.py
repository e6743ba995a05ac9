"""Merging, against an oracle that follows the manual and knows nothing of the declarations."""

import random

import pytest
from msgspec.structs import asdict

from ramet.supervisor.settings.access import AgentTable, Hook, McpServer, Rules
from ramet.supervisor.settings.merging import Sources, in_force, merge
from ramet.supervisor.settings.models import ModelTable, Restriction
from ramet.supervisor.settings.schema import Settings

STRONGEST_FIRST = ("flags", "task_file", "variables", "repository", "user")
DEFAULTS = asdict(Settings())
LISTS_THAT_ADD_UP = {
    "hidden": str,
    "protected": str,
    "hooks": lambda word: Hook("before_tool", word),
    "restrict": lambda word: Restriction(models=(word,)),
}
TABLES_THAT_ADD_UP = {
    "mcp_servers": lambda word: McpServer(command=word),
    "agents": lambda word: AgentTable(command=word),
    "models": lambda word: ModelTable(context=4000 + int(word)),
}
REPLACED = (
    *("jobs", "check", "review", "timeout", "max_cost", "model", "approvals"),
    *("dependencies", "generated", "network", "host_ports", "readable", "writable", "env"),
)


def words(chance):
    return tuple(str(chance.randrange(1000)) for _ in range(chance.randrange(3)))


def random_value(chance, name):
    if name == "rules":
        return Rules(allow=words(chance), ask=words(chance), deny=words(chance))
    if name in LISTS_THAT_ADD_UP:
        return tuple(map(LISTS_THAT_ADD_UP[name], words(chance)))
    if name in TABLES_THAT_ADD_UP:
        return {chance.choice("abc"): TABLES_THAT_ADD_UP[name](word) for word in words(chance)}
    if isinstance(DEFAULTS[name], tuple):
        return words(chance)
    # Merging does not look at these values, and those that are empty or the default must win like any other.
    return chance.choice([DEFAULTS[name], None, False, 0, chance.random()])


def random_sources(seed):
    chance = random.Random(seed)
    names = ["rules", *LISTS_THAT_ADD_UP, *TABLES_THAT_ADD_UP, *REPLACED]
    return {
        source: {name: random_value(chance, name) for name in names if chance.random() < 0.4}
        for source in STRONGEST_FIRST
    }


def expected_value(name, sources):
    given = [sources[source][name] for source in STRONGEST_FIRST if name in sources[source]]
    if not given:
        return DEFAULTS[name]
    if name == "rules":
        kinds = ("allow", "ask", "deny")
        return Rules(**{kind: tuple(rule for rules in given[::-1] for rule in getattr(rules, kind)) for kind in kinds})
    if name in LISTS_THAT_ADD_UP:
        return tuple(item for items in given[::-1] for item in items)
    if name in TABLES_THAT_ADD_UP:
        keys = {key for tables in given for key in tables}
        return {key: next(tables[key] for tables in given if key in tables) for key in keys}
    return given[0]


@pytest.mark.parametrize("first_seed", [0, 200, 400])
def test_each_setting_has_the_value_that_the_manual_promises(first_seed):
    for seed in range(first_seed, first_seed + 200):
        sources = random_sources(seed)
        expected = {name: expected_value(name, sources) for name in DEFAULTS}
        assert asdict(merge(Sources(**sources))) == expected, f"seed {seed}"


def test_merging_changes_neither_the_sources_nor_the_defaults():
    for seed in range(100):
        sources = random_sources(seed)
        merge(Sources(**sources))
        assert sources == random_sources(seed), f"seed {seed}"
    assert merge(Sources()).mcp_servers == {}


def test_a_value_that_is_not_in_force_has_no_effect():
    # Trust is asked only for the values in force, so any other that had an effect would get round it.
    for seed in range(200):
        sources = random_sources(seed)
        kept = in_force(sources["repository"], sources["variables"], sources["flags"])
        assert merge(Sources(**sources | {"repository": kept})) == merge(Sources(**sources)), f"seed {seed}"


def test_a_value_that_a_stronger_source_replaces_is_not_in_force():
    values = {"network": ("a.example",), "jobs": 2, "hidden": ("~/x",)}
    assert in_force(values, {"hidden": ()}, {"network": ()}) == {"jobs": 2, "hidden": ("~/x",)}
