"""A real llama-server on loopback. `make test-llama` installs it and its model into build/llama."""

import subprocess
from pathlib import Path

import httpx2
import pytest

from support.project import until
from support.servers import spare_port

HERE = Path(__file__).parent
INSTALLED = HERE.parents[1] / "build" / "llama"


class Llama:
    def __init__(self, folder, context):
        port = spare_port()
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=60)
        self._log = folder / f"llama-{port}.log"
        command = [INSTALLED / "server" / "bin" / "llama-server", "--model", INSTALLED / "model.gguf"]
        command += ["--host", "127.0.0.1", "--port", str(port), "--offline", "--metrics", "--parallel", "1"]
        command += ["--jinja", "--chat-template-file", HERE / "template.jinja", "--ctx-size", str(context)]
        command += ["--temp", "0", "--seed", "1", "--threads", "1", "--n-predict", "100"]
        # The second variable makes /slots show the last prompt.
        env = {"HOME": str(folder), "LLAMA_SERVER_SLOTS_DEBUG": "1", "OMP_NUM_THREADS": "1"}
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def ready(self):
        assert self._process.poll() is None, self._log.read_text(errors="replace")[-3000:]
        try:
            return self.http.get("/health").is_success
        except httpx2.TransportError:
            return False

    def close(self):
        self._process.kill()
        self._process.wait()
        self.http.close()


@pytest.fixture
def llama(tmp_path):
    """Starts a server whose context holds the given number of tokens."""
    assert (INSTALLED / "model.gguf").exists(), "run `make test-llama`"
    started = []

    def start(context):
        started.append(server := Llama(tmp_path, context))
        until(server.ready, "llama-server to load its model")
        return server

    yield start
    for server in started:
        server.close()
