"""`ramet init` names settings where a session would name its flags."""

import pickle

from msgspec.structs import replace

from ramet.supervisor.cli.init.cures import FOR_INIT
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.session.check_findings import row
from ramet.supervisor.session.check_trial import Trial
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.install_errors import InstallFailed
from ramet.supervisor.worktrees.install_verdicts import _for_closed_network, failing_without_the_work, for_unknown_tool

PROJECT = Project(
    tool="npm",
    folder="",
    key="",
    config_key="",
    files=(),
    lock_files=(),
    steps=(),
    relock=None,
    outputs=(),
    starts_from_checkout=False,
)


def told_by_init(error):
    return row(Trial(base="abc", seconds=0, obstacle=error), Settings(), FOR_INIT)["output"]


def test_no_obstacle_of_an_install_names_a_flag(tmp_path):
    errors = [
        _for_closed_network(PROJECT, Settings(install_network=("a.test",)), tmp_path, ["b.test"]),
        for_unknown_tool(PROJECT),
        failing_without_the_work(PROJECT, "abc", InstallFailed("it fails", "output")),
    ]
    texts = [told_by_init(error) for error in errors]
    assert '`install_network = ["a.test", "b.test"]`' in texts[0]
    for text in texts:
        assert "--" not in text
        assert "resume" not in text


def test_the_installers_own_output_is_left_as_it_is():
    output = "Unknown option `--install none`"
    assert told_by_init(failing_without_the_work(PROJECT, "abc", InstallFailed("it fails", output))).endswith(output)


def test_an_obstacle_from_a_clusters_node_keeps_its_cures(tmp_path):
    error = _for_closed_network(PROJECT, Settings(install_network=("a.test",)), tmp_path, ["b.test"])
    received = pickle.loads(pickle.dumps(error))
    assert "`ramet resume --install-network a.test,b.test`" in str(received)
    assert told_by_init(received) == told_by_init(error)


def test_a_command_such_as_mavens_is_not_offered_the_registries_of_other_tools(tmp_path):
    custom = replace(PROJECT, tool="install")
    assert _for_closed_network(custom, Settings(), tmp_path, ["maven.test"]).hosts == ("maven.test",)
    for_cargo = _for_closed_network(custom, Settings(), tmp_path, ["index.crates.io"])
    assert "static.crates.io" in for_cargo.hosts
