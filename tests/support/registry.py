"""A package registry on loopback. It serves one package, `greeting`, to pip, uv, npm and Cargo."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WORDS = "hello from the registry"


def _tarball(top, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def _for_python():
    name, info = "greeting-1.0-py3-none-any.whl", "greeting-1.0.dist-info"
    files = {
        "greeting.py": f"print({WORDS!r})\n",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return {"/simple/greeting/": f'<a href="/{name}">{name}</a>'.encode(), f"/{name}": packed.getvalue()}


def _for_npm(url):
    manifest = {"name": "greeting", "version": "1.0.0"}
    packed = _tarball("package", {"package.json": json.dumps(manifest), "index.js": f"console.log({WORDS!r})"})
    version = manifest | {"dist": {"tarball": f"{url}/npm/greeting.tgz", "shasum": hashlib.sha1(packed).hexdigest()}}
    listing = {"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    return {"/npm/greeting": json.dumps(listing).encode(), "/npm/greeting.tgz": packed}


def _for_cargo(url):
    files = {
        "Cargo.toml": '[package]\nname = "greeting"\nversion = "1.0.0"\n',
        "src/lib.rs": f'pub const WORDS: &str = "{WORDS}";\n',
    }
    packed = _tarball("greeting-1.0.0", files)
    listing = {"name": "greeting", "vers": "1.0.0", "deps": [], "features": {}}
    return {
        "/cargo/config.json": json.dumps({"dl": f"{url}/crates"}).encode(),
        "/cargo/gr/ee/greeting": json.dumps(listing | {"cksum": hashlib.sha256(packed).hexdigest()}).encode(),
        "/crates/greeting/1.0.0/download": packed,
    }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.send_response(200 if self.path in self.server.pages else 404)
        self.send_header("content-type", "text/html" if self.path.endswith("/") else "application/octet-stream")
        self.send_header("content-length", str(len(self.server.pages.get(self.path, b""))))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.pages.get(self.path, b""))


@contextmanager
def package_registry():
    """Its address. A child that may reach `localhost` gets there through the proxy, as it would to a public one."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        url = f"http://localhost:{server.server_port}"
        server.pages = _for_python() | _for_npm(url) | _for_cargo(url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()


def installs(project, command, **env):
    """The files that land when a child's `command` installs and runs the package. The user's own stay as they were."""

    def theirs():
        return project.fingerprint(), sorted(project.home.rglob("*"))

    before = theirs()
    done = project.batch({"a": command}, network=["localhost"], env=env)
    assert done.code == 0, done
    assert done.tasks["a"]["result"].splitlines()[-1:] == [WORDS], done
    assert {event["host"] for event in project.events(done.json["session"], "connection_made")} == {"localhost"}
    assert theirs() == before
    return project.git("diff", "--name-only", "HEAD", done.json["commit"]).split()
