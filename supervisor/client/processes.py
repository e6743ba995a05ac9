"""Starting a supervisor in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ramet.supervisor.client.lookup import locate
from ramet.supervisor.errors import BadInput, Exit, NoSandbox, RametError
from ramet.supervisor.log.store import SessionFolder

RAMET = (sys.executable, "-P", "-c", "from ramet.supervisor.cli.main import main; main()")
_ERRORS: dict[int, type[RametError]] = {Exit.BAD_INPUT: BadInput, Exit.NO_SANDBOX: NoSandbox}


def launch(
    command: Sequence[str], inside: Path, flags: Mapping[str, object]
) -> tuple[SessionFolder, "subprocess.Popen[bytes]"]:
    """Returns once its session has begun, with its standard input still open."""
    request = json.dumps(flags, default=os.fspath).encode() + b"\n"
    with tempfile.TemporaryFile() as errors:
        pipe = subprocess.PIPE
        supervisor = subprocess.Popen(
            [*RAMET, *command], cwd=inside, stdin=pipe, stdout=pipe, stderr=errors, start_new_session=True, bufsize=0
        )
        assert supervisor.stdin and supervisor.stdout
        with supervisor.stdout, suppress(BrokenPipeError):
            supervisor.stdin.write(request)
            if first := supervisor.stdout.readline():
                return locate(inside, json.loads(first)["session"]), supervisor
        supervisor.stdin.close()
        code = supervisor.wait()
        errors.seek(0)
        raise _ERRORS.get(code, RametError)(errors.read().decode(errors="replace").removeprefix("ramet: ").strip())
