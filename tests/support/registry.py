"""A package registry on loopback, for pip, uv, Poetry, npm, pnpm, Yarn, Cargo and Go.

    with open_registry(token="a-long-secret") as registry:
        registry.publish_npm("@acme/left", "2.0.0", {"index.js": "..."}, {"right": "^1"})
        ...  # point the tool at registry.npm_url

A child that may reach `localhost` gets there through the proxy, as it would to a public registry.
"""

import base64
import gzip
import hashlib
import io
import json
import re
import ssl
import subprocess
import tarfile
import tempfile
import threading
import zipfile
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

WORDS = "hello from the registry"
_PUBLISHED = "2020-01-01T00:00:00.000Z"  # some tools refuse a version that is only hours old


@dataclass(frozen=True)
class Request:
    """A request that the registry answered."""

    path: str
    authorization: str | None
    status: int


class Registry:
    """The packages that a test has published, and the requests that came for them."""

    def __init__(self, url, token, login):
        self.url = url
        self.pypi_url = f"{self.url}/simple"
        self.npm_url = f"{self.url}/npm/"
        self.cargo_url = f"sparse+{self.url}/cargo/"
        self.go_url = f"{self.url}/go"  # Go also needs GONOSUMDB=* or GOSUMDB=off
        self.token = token  # taken as a bearer token, as it is, or as the password of any user
        self.login = login  # a user and a password
        self.failure = None  # a status, such as 503, with which every request is answered
        self.requests = []
        self._pages = {}
        self._versions = defaultdict(dict)  # what each listing says of each version, by the listing's path

    def publish_python(self, name, version, files, requires=()):
        """Publish a wheel. `requires` holds requirements such as "other>=2"."""
        stem = f"{re.sub(r'[-_.]+', '_', name)}-{version}"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        metadata += "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
        contents = files | {
            f"{stem}.dist-info/METADATA": metadata,
            f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        record = f"{stem}.dist-info/RECORD"
        contents[record] = "".join(f"{path},,\n" for path in [*contents, record])
        wheel = f"{stem}-py3-none-any.whl"
        packed = self._pages[f"/simple/files/{wheel}"] = _zip(contents)

        listing = f"/simple/{re.sub(r'[-_.]+', '-', name).lower()}/"
        digest = hashlib.sha256(packed).hexdigest()
        self._versions[listing][version] = f'<a href="/simple/files/{wheel}#sha256={digest}">{wheel}</a>'
        links = "\n".join(self._versions[listing].values())
        self._pages[listing] = f"<!DOCTYPE html>\n<html><body>{links}</body></html>".encode()

    def publish_npm(self, name, version, files, dependencies=None, **fields):
        """Publish a package. `fields`, such as `scripts` or `bin`, join its package.json."""
        manifest = {"name": name, "version": version, "dependencies": dependencies or {}, **fields}
        path = f"/npm/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        packed = self._pages[path] = _tarball("package", {"package.json": json.dumps(manifest)} | files)
        dist = {
            "tarball": self.url + path,
            "shasum": hashlib.sha1(packed).hexdigest(),
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(packed).digest()).decode(),
        }
        described = manifest | {"dist": dist}
        if {"preinstall", "install", "postinstall"} & set(fields.get("scripts", ())):
            described["hasInstallScript"] = True

        versions = self._versions[f"/npm/{name}"]
        versions[version] = described
        listing = {
            "name": name,
            "dist-tags": {"latest": max(versions, key=_numbers)},
            "versions": versions,
            "time": dict.fromkeys(["created", "modified", *versions], _PUBLISHED),
        }
        self._pages[f"/npm/{name}"] = json.dumps(listing).encode()
        self._pages[f"/npm/{name}/{version}"] = json.dumps(described).encode()

    def publish_crate(self, name, version, files, dependencies=None):
        """Publish a crate. `dependencies` maps the names of crates in this registry to requirements."""
        manifest = f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2021"\n[dependencies]\n'
        needs = []
        for other, requirement in (dependencies or {}).items():
            manifest += f'{other} = "{requirement}"\n'
            need = {"name": other, "req": requirement, "kind": "normal", "target": None}
            needs.append(need | {"features": [], "optional": False, "default_features": True})
        packed = _tarball(f"{name}-{version}", {"Cargo.toml": manifest} | files)
        self._pages[f"/crates/{name}/{version}/download"] = packed

        listing = f"/cargo/{_index_folder(name)}/{name}".lower()
        entry = {"name": name, "vers": version, "deps": needs, "features": {}, "yanked": False}
        self._versions[listing][version] = json.dumps(entry | {"cksum": hashlib.sha256(packed).hexdigest()})
        self._pages[listing] = "\n".join(self._versions[listing].values()).encode()

    def publish_go(self, module, version, files, requires=None):
        """Publish a module, such as "example.com/left" at "v1.0.0". `requires` maps modules to versions."""
        manifest = f"module {module}\n\ngo 1.19\n"
        manifest += "".join(f"require {other} {wanted}\n" for other, wanted in (requires or {}).items())
        contents = {"go.mod": manifest} | files
        top = "/go/" + re.sub("[A-Z]", lambda capital: "!" + capital[0].lower(), module)
        info = json.dumps({"Version": version, "Time": _PUBLISHED}).encode()
        self._pages[f"{top}/@v/{version}.info"] = info
        self._pages[f"{top}/@v/{version}.mod"] = contents["go.mod"].encode()
        self._pages[f"{top}/@v/{version}.zip"] = _zip({f"{module}@{version}/{n}": t for n, t in contents.items()})

        versions = self._versions[top]
        versions[version] = info
        self._pages[f"{top}/@v/list"] = "\n".join(versions).encode()
        self._pages[f"{top}/@latest"] = versions[max(versions, key=_numbers)]

    def answer(self, path, authorization):
        """Record a request, and return the status and the body of its answer."""
        status, body = 200, self._pages.get(path)
        if path == "/cargo/config.json":
            body = json.dumps({"dl": f"{self.url}/crates", "auth-required": bool(self.token or self.login)}).encode()
        if self.failure:
            status = self.failure
        elif not self._admits(authorization or ""):
            status = 401
        elif body is None:
            status = 404
        self.requests.append(Request(path, authorization, status))
        return status, body if status == 200 else b""

    def _admits(self, authorization):
        if not self.token and not self.login:
            return True
        scheme, _, value = authorization.partition(" ")
        if scheme.lower() == "basic":
            user, _, password = base64.b64decode(value).decode().partition(":")
            return (user, password) == self.login or password == self.token
        return self.token is not None and authorization in (self.token, f"Bearer {self.token}")


def _numbers(version):
    return [int(number) for number in re.findall(r"\d+", version)]


def _index_folder(crate):
    if len(crate) <= 2:
        return str(len(crate))
    if len(crate) == 3:
        return f"3/{crate[0]}"
    return f"{crate[:2]}/{crate[2:4]}"


# Archives carry no time of their making, so that a package has the same hash in every run.
def _tarball(top, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(text.encode())
            entry.mode = 0o755 if text.startswith("#!") else 0o644
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(packed.getvalue(), mtime=0)


def _zip(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, text)
    return packed.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self._send_head()

    def do_GET(self):
        self.wfile.write(self._send_head())

    def do_POST(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.do_GET()

    def _send_head(self):
        path = unquote(urlsplit(self.path).path)
        status, body = self.server.registry.answer(path, self.headers.get("authorization"))
        self.send_response(status)
        if status == 401:
            self.send_header("www-authenticate", 'Basic realm="registry"')
        self.send_header("content-type", _content_type(path, body))
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        return body


def _content_type(path, body):
    if path.endswith("/"):
        return "text/html"
    if body.startswith(b"{"):
        return "application/json"
    return "application/octet-stream"


def _tls_context(authority):
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    with tempfile.TemporaryDirectory() as folder:
        of_authority = ["-subj", "/CN=Test", "-keyout", "authority.key", "-out", authority]
        of_authority += ["-addext", "keyUsage=keyCertSign"]
        of_server = ["-subj", "/CN=localhost", "-keyout", "server.key", "-out", "server.pem"]
        of_server += ["-CA", authority, "-CAkey", "authority.key"]
        of_server += ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
        for options in (of_authority, of_server):
            subprocess.run([*request, *options], cwd=folder, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(f"{folder}/server.pem", f"{folder}/server.key")
    return context


@contextmanager
def open_registry(*, token=None, login=None, authority=None):
    """Serve an empty `Registry`. With a `token`, or a `login` of a user and a password, it demands that.

    With an `authority` it serves HTTPS, and writes to that path the certificate that a client must trust.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if authority:
            server.socket = _tls_context(authority).wrap_socket(server.socket, server_side=True)
        scheme = "https" if authority else "http"
        server.registry = Registry(f"{scheme}://localhost:{server.server_port}", token, login)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.registry
        finally:
            server.shutdown()


@contextmanager
def package_registry():
    """Yield the address of a registry with one package, `greeting`, which prints `WORDS`."""
    with open_registry() as registry:
        registry.publish_python("greeting", "1.0", {"greeting.py": f"print({WORDS!r})\n"})
        registry.publish_npm("greeting", "1.0.0", {"index.js": f"console.log({WORDS!r})"})
        registry.publish_crate("greeting", "1.0.0", {"src/lib.rs": f'pub const WORDS: &str = "{WORDS}";\n'})
        yield registry.url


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
