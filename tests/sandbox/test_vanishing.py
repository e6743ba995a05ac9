"""Files that the host removes between the listing of the masks and their mounting."""

import dataclasses
import socket
from collections.abc import Callable
from contextlib import ExitStack

import pytest

from ramet.sandbox.bubblewrap import Bubblewrap
from ramet.sandbox.launch import launch
from ramet.sandbox.policy import Mount, Spec, environment
from ramet.sandbox.probe import find_backend

pytestmark = pytest.mark.linux


@dataclasses.dataclass(frozen=True)
class Overtaken(Bubblewrap):
    meanwhile: Callable = list

    def command(self, spec, info_fd):
        command = super().command(spec, info_fd)
        self.meanwhile()
        return command


async def output_of(script, folder, meanwhile, hidden=()):
    backend = Overtaken((await find_backend(folder)).program, overlay=False, landlock=False, meanwhile=meanwhile)
    spec = Spec(("sh", "-c", script), folder, environment(folder), (Mount(folder, folder),), hidden=hidden)
    async with launch(backend, spec) as sandboxed:
        output = b"".join([data async for data in sandboxed.stream])
        return output.decode() + sandboxed.error_output()


async def test_a_sandbox_starts_while_sockets_come_and_go_and_the_lasting_one_is_masked(tmp_path):
    with ExitStack() as stack:
        passing = []

        def listen(name):
            stack.enter_context(socket.create_server(str(tmp_path / name), family=socket.AF_UNIX))
            return tmp_path / name

        def replace_the_oldest():
            oldest = passing.pop(0)
            oldest.unlink()
            passing.append(listen(str(int(oldest.name) + 6)))

        listen("stays")
        passing += [listen(str(number)) for number in range(6)]
        assert await output_of("test -c stays && echo masked", tmp_path, replace_the_oldest) == "masked\n"


async def test_a_sandbox_starts_though_a_hidden_file_is_removed(tmp_path):
    secret = tmp_path / "secret"
    secret.touch()
    assert await output_of("echo started", tmp_path, lambda: secret.unlink(missing_ok=True), (secret,)) == "started\n"


async def test_a_command_that_fails_is_not_run_again(tmp_path):
    starts = []
    assert await output_of("echo once; exit 1", tmp_path, lambda: starts.append(1)) == "once\n"
    assert starts == [1]
