"""The cures for a failed trial, as settings. `ramet init` has no session, and none of a session's flags."""

import json

from ramet.supervisor.session.check_findings import Cures
from ramet.supervisor.worktrees.install_errors import InstallCure


def _as_setting(cure: InstallCure, hosts: tuple[str, ...]) -> str:
    match cure:
        case InstallCure.OPEN_HOSTS:
            value = "all" if hosts == ("all",) else hosts
            return f"Allow that with `install_network = {json.dumps(value)}`."
        case InstallCure.ALLOW_MORE_TIME:
            return "The setting install_timeout allows more."
        case InstallCure.GIVE_COMMAND:
            return "Give one with the setting install."
        case InstallCure.MEND_COMMIT:
            return "Mend that commit's declarations, or give a command that works with the setting install."
        case InstallCure.DO_WITHOUT:
            return 'With `install = "none"`, work is checked on the dependencies of your checkout instead.'


FOR_INIT = Cures(
    another_check="To use another check, edit `check` in .ramet/config.toml.",
    allow_known_failures='add `known_failures = "allow"` to .ramet/config.toml',
    failed_install="Mend that first. Settings go in .ramet/config.toml. After you edit it, run `ramet trust`.",
    word_install_cure=_as_setting,
)
