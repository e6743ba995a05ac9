"""Why a remote refused a push, in its own words, and what the user can do about it."""

import re

from ramet.supervisor.errors import RametError
from ramet.supervisor.text import in_margin, tail

_REJECTED = re.compile(r"\[(?:remote )?rejected\].*\((.+)\)")
_NO_PERMISSION = re.compile(r"(?i)permission to \S+ denied|write access to repository not granted|returned error: 403")
_SIGN_OFF = re.compile(r"(?i)sign(?:ed)?[- ]?off|\bDCO\b")
_SIGNATURE = re.compile(r"(?i)signature|\b(?:un)?signed\b(?![- ]?off)|\bgpg\b")
_LINEAR = re.compile(r"(?i)merge commits?\b|linear history")


class PushRefused(RametError):
    """A remote has refused a push. `settings` are those that would satisfy it, by name, with the flag for each."""

    def __init__(self, text: str, settings: dict[str, str]) -> None:
        super().__init__(text)
        self.settings = settings


def refusal_in(errors: str, remote: str, branch: str) -> PushRefused | None:
    """Return the refusal that the errors of `git push` tell of, or None if the push failed for another cause."""
    rejected = _REJECTED.search(errors)
    lacks_permission = _NO_PERMISSION.search(errors)
    if not rejected and not lacks_permission:
        return None
    said = [line.removeprefix("remote:").strip() for line in errors.splitlines() if line.startswith("remote:")]
    reason = "\n".join(filter(None, said)) or (rejected[1] if rejected else errors)
    text = f"{remote} refused the push of {branch}:\n{in_margin(tail(reason, 15))}"
    if lacks_permission:
        text += "\nIf you may not push there, add your fork as a remote: git config remote.pushDefault NAME"

    # A word in the branch's name says nothing about the cause.
    reason = reason.replace(branch, "")
    settings = {}
    if _SIGNATURE.search(reason):
        settings["sign = true"] = "--sign"
    if _SIGN_OFF.search(reason):
        settings["signoff = true"] = "--signoff"
    if _LINEAR.search(reason):
        settings['history = "tasks"'] = "--history tasks"
    return PushRefused(text, settings)
