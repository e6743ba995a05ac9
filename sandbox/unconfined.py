"""No sandbox at all, for a container that is itself one."""

import sys

from ramet.sandbox.policy import Spec
from ramet.sandbox.sessions import BySession


class Unconfined(BySession):
    """The back end that runs a command as it is."""

    name = "none (--no-sandbox)"

    def command(self, spec: Spec, info_fd: int) -> list[str]:
        return list(spec.argv)

    def entry(self, spec: Spec) -> dict[str, object]:
        # Orphans then stay descendants of the worker, so that a cancel finds them.
        return {"adopt": sys.platform == "linux"}
