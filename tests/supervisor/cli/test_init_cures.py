"""`ramet init` names settings where a session would name its flags."""

from ramet.supervisor.cli.init.cures import reworded
from ramet.supervisor.dependencies.project import Project
from ramet.supervisor.session.check_trial import Trial
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.worktrees.install_errors import InstallFailed
from ramet.supervisor.worktrees.install_verdicts import _for_closed_network, for_unknown_tool
from ramet.supervisor.worktrees.installs import failing_without_the_work

PROJECT = Project(
    tool="npm",
    folder="",
    key="",
    manifest_key="",
    config_key="",
    files=(),
    lock_files=(),
    steps=(),
    relock=None,
    outputs=(),
    starts_from_checkout=False,
)


def test_no_obstacle_of_an_install_names_a_flag(tmp_path):
    errors = [
        _for_closed_network(PROJECT, Settings(install_network=("a.test",)), tmp_path, ["b.test"]),
        for_unknown_tool(PROJECT),
        failing_without_the_work(PROJECT, "abc", InstallFailed("it fails", "output")),
    ]
    texts = [reworded(Trial(base="abc", seconds=0, obstacle=str(error))).obstacle for error in errors]
    assert '`install_network = ["a.test", "b.test"]`' in texts[0]
    for text in texts:
        assert "--" not in text
        assert "resume" not in text
