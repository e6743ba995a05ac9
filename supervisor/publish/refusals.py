"""Why a remote refused a push, in its own words, and what the user can do about it."""

import re
from collections.abc import Sequence

from ramet.supervisor.delivery.shape import Shape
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
    """A remote has refused a push. `options` are those of a delivery that would satisfy it, such as `--sign`.

    `moved` says that the branch has commits that the pushed one lacks, because someone pushed meanwhile.
    """

    def __init__(self, text: str, options: list[str], *, moved: bool = False) -> None:
        super().__init__(text)
        self.options = options
        self.moved = moved

    def advice(self, tried: Sequence[Shape], again: str) -> list[str]:
        """Return which options the commits lacked, and which were not enough. `again` begins the advice to add some."""
        in_effect = {option for shape in tried for option in shape.options}
        lines = []
        if lacking := [option for option in self.options if option not in in_effect]:
            lines.append(f"{again} {' '.join(lacking)}.")
        if not_enough := [option for option in self.options if option in in_effect]:
            lines.append(
                f"The new commits were made with {' '.join(not_enough)} already. So the remote does not accept your "
                "key or your name, or it means an earlier commit, which Ramet never rewrites."
            )
        return lines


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
    options = []
    if _SIGNATURE.search(reason):
        options.append("--sign")
    if _SIGN_OFF.search(reason):
        options.append("--signoff")
    if _LINEAR.search(reason):
        options.append("--history tasks")

    words = f"{reason}\n{rejected[1] if rejected else ''}"
    moved = bool(_MOVED.search(words))
    fix = next((fix for pattern, fix in _FIXES if pattern.search(words)), None)
    if lacks_permission:
        text += "\nIf you may not push there, add your fork as a remote: git config remote.pushDefault NAME"
        text += "\nIn GitHub Actions, give the job the permission `contents: write`."
    elif moved:
        text += "\nSomeone else has pushed to that branch, and Ramet never forces a push. Their commits are kept."
    elif fix and not options:
        text += f"\n{fix}"
    return PushRefused(text, options, moved=moved)
