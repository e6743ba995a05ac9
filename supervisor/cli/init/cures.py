"""The cures for a failed trial, as settings. `ramet init` has no session, and none of a session's flags."""

import json
import re
from dataclasses import replace

from ramet.supervisor.session.check_findings import Cures
from ramet.supervisor.session.check_trial import Trial

FOR_INIT = Cures(
    another_check="To use another check, edit `check` in .ramet/config.toml.",
    allow_known_failures='add `known_failures = "allow"` to .ramet/config.toml',
    failed_install="Mend that first. Settings go in .ramet/config.toml. After you edit it, run `ramet trust`.",
)
_OPEN_HOSTS = re.compile(r"the setting install_network, or now with `ramet resume --install-network ([^`\s]+)`")
_AS_SETTINGS = {
    ", or now with `ramet resume --install CMD`": "",
    "`ramet resume --install CMD`": "the setting install",
    "`--install none`": '`install = "none"`',
}


def reworded(trial: Trial) -> Trial:
    """Return the trial with settings in place of the flags that its obstacle names."""
    if trial.obstacle is None:
        return trial
    text = _OPEN_HOSTS.sub(_as_install_network, trial.obstacle)
    for flag, setting in _AS_SETTINGS.items():
        text = text.replace(flag, setting)
    return replace(trial, obstacle=text)


def _as_install_network(found: re.Match[str]) -> str:
    hosts = found[1].strip("'").split(",")
    return f"`install_network = {json.dumps('all' if hosts == ['all'] else hosts)}`"
