"""A reader of Seatbelt profiles, for the part of the language that Ramet writes.

It knows two things about the real one: the last rule that matches decides, and `(deny default)` leaves a few
operations allowed. It refuses a filter that it does not know.
"""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from ramet.sandbox.seatbelt import profile

_NOT_IN_THE_DEFAULT = ("process-info*", "nvram*", "file-link", "file-clone", "file-map-executable", "system-fcntl")
# These compare a fact about the call, which the test names, with a list of values.
_FACTS = ("target", "vnode-type", "fcntl-command", "extension", "global-name", "sysctl-name")


class Profile:
    def __init__(self, spec):
        text, self._parameters = profile(spec)
        open_forms = [[]]
        for token in re.findall(r';.*|#?"[^"]*"|[()]|[^\s()]+', text):
            if token == "(":
                open_forms.append([])
            elif token == ")":
                form = open_forms.pop()
                open_forms[-1].append(form)
            elif not token.startswith(";"):
                open_forms[-1].append(token.lstrip("#").strip('"'))
        ((_version, *self._rules),) = open_forms

    def allows(self, operation, path=None, **facts):
        facts = {name.replace("_", "-"): str(value) for name, value in facts.items()}
        verdict = any(fnmatchcase(operation, pattern) for pattern in _NOT_IN_THE_DEFAULT)
        for verb, *rest in self._rules:
            operations = [word for word in rest if isinstance(word, str)]
            filters = [form for form in rest if isinstance(form, list)]
            applies = any(fnmatchcase(operation, pattern) for pattern in operations)
            if applies and (not filters or any(self._matches(form, path, facts) for form in filters)):
                verdict = verb == "allow"
        return verdict

    def _matches(self, form, path, facts):
        kind, *arguments = form
        if kind == "require-all":
            return all(self._matches(inner, path, facts) for inner in arguments)
        if kind == "require-not":
            return not self._matches(arguments[0], path, facts)
        if kind in _FACTS:
            return facts.get(kind) in arguments
        if kind.endswith("-prefix"):
            name = facts.get(kind.removesuffix("-prefix"))
            return name is not None and name.startswith(arguments[0])
        (argument,) = arguments
        if kind == "regex":
            return bool(re.search(argument, str(path)))
        named = Path(argument) if isinstance(argument, str) else self._parameters[argument[1]]
        return {"subpath": Path(path).is_relative_to(named), "literal": Path(path) == named}[kind]
