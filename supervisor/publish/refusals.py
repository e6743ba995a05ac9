"""Why a remote refused a push, in its own words, and what the user can do about it."""

import re

from ramet.supervisor.errors import RametError
from ramet.supervisor.text import in_margin, tail

_REJECTED = re.compile(r"\[(?:remote )?rejected\].*\((.+)\)")
_NO_PERMISSION = re.compile(r"(?i)permission to \S+ denied|write access to repository not granted|returned error: 403")
_SIGN_OFF = re.compile(r"(?i)sign(?:ed)?[- ]?off|\bDCO\b")
_SIGNATURE = re.compile(r"(?i)signature|\b(?:un)?signed\b(?![- ]?off)|\bgpg\b")
_LINEAR = re.compile(r"(?i)merge commits?\b|linear history")
_MOVED = re.compile(r"fetch first|non-fast-forward|cannot lock ref .* (?:but expected|reference already exists)")
# The first of these that the remote's words match tells the fix.
_FIXES = (
    (
        re.compile(r"(?i)GH009|push protection|push cannot contain secrets"),
        "GitHub found a secret in the commits. Do the work again without it, or allow it at the address above.",
    ),
    (
        re.compile(r"(?i)without .?workflows?.? (?:scope|permission)"),
        "The commits change a workflow, and this token may not. GITHUB_TOKEN never may. "
        "Push with a token that has the `workflow` scope, or write access to Workflows.",
    ),
    (
        re.compile(r"GH001"),
        "A file is too large for GitHub. Leave it out of the work, or track it with Git LFS.",
    ),
    (
        re.compile(r"GH007|email privacy restrictions"),
        "The commits would publish your private address. Set git's user.email to your noreply address of GitHub.",
    ),
    (
        re.compile(r"(?i)GH013|repository rule violations"),
        "A ruleset covers this branch. Meet its rules, have the branch exempted, or use a branch of another name.",
    ),
    (
        re.compile(r"(?i)GH006|protected branch"),
        "The branch is protected. Meet its rules, have it exempted, or use a branch of another name.",
    ),
    (
        re.compile(r"hook declined"),
        "A hook on the remote declined it. Do what the hook asks, or ask the remote's owner.",
    ),
)


class PushRefused(RametError):
    """A remote has refused a push. `settings` are those that would satisfy it, by name, with the flag for each.

    `moved` says that the branch has commits that the pushed one lacks, because someone pushed meanwhile.
    """

    def __init__(self, text: str, settings: dict[str, str], *, moved: bool = False) -> None:
        super().__init__(text)
        self.settings = settings
        self.moved = moved


def refusal_in(errors: str, remote: str, branch: str) -> PushRefused | None:
    """Return the refusal that the errors of `git push` tell of, or None if the push failed for another cause."""
    rejected = _REJECTED.search(errors)
    lacks_permission = _NO_PERMISSION.search(errors)
    if not rejected and not lacks_permission:
        return None
    said = [line.removeprefix("remote:").strip() for line in errors.splitlines() if line.startswith("remote:")]
    reason = "\n".join(filter(None, said)) or (rejected[1] if rejected else errors)
    text = f"{remote} refused the push of {branch}:\n{in_margin(tail(reason, 15))}"

    # A word in the branch's name says nothing about the cause.
    reason = reason.replace(branch, "")
    settings = {}
    if _SIGNATURE.search(reason):
        settings["sign = true"] = "--sign"
    if _SIGN_OFF.search(reason):
        settings["signoff = true"] = "--signoff"
    if _LINEAR.search(reason):
        settings['history = "tasks"'] = "--history tasks"

    words = f"{reason}\n{rejected[1] if rejected else ''}"
    moved = bool(_MOVED.search(words))
    fix = next((fix for pattern, fix in _FIXES if pattern.search(words)), None)
    if lacks_permission:
        text += "\nIf you may not push there, add your fork as a remote: git config remote.pushDefault NAME"
        text += "\nIn GitHub Actions, give the job the permission `contents: write`."
    elif moved:
        text += "\nSomeone else has pushed to that branch, and Ramet never forces a push. Their commits are kept."
    elif fix and not settings:
        text += f"\n{fix}"
    return PushRefused(text, settings, moved=moved)
