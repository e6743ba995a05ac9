"""Telling whether a task is still the one for which a pull request was opened."""

import hashlib
import json

from ramet.supervisor.settings.schema import TaskSpec


def version_of(spec: TaskSpec, item: object = None) -> str:
    """Return a hash of what the task is asked to do. Its model, its limits and the spacing of a prompt do not count.

    `item` is what it works on, if its text does not show that.
    """
    prompt = " ".join((spec.prompt or "").split())
    content = [prompt, spec.command, spec.check, spec.until, spec.paths, item]
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:12]
