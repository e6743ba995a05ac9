"""A session in which an offline task adds a dependency from a registry that demands a token."""

import base64
import json
import subprocess
from dataclasses import dataclass, field

from support.registry import open_registry

TOKEN = "token-0123456789abcdef"
_FORMS = [TOKEN, base64.b64encode(TOKEN.encode()).decode()]  # the second is also how `me:TOKEN` ends in base64
# It fails if it finds the token wherever a process could look. The brackets keep it from finding itself.
_PATTERN = "|".join(f"[{form[0]}]{form[1:]}" for form in _FORMS)
_SEARCH = f"""#!/bin/sh
! grep -rlsE '{_PATTERN}' /proc/[0-9]*/environ /proc/[0-9]*/cmdline "$HOME" "$TOP" /tmp /run/ramet .
"""


@dataclass(frozen=True, kw_only=True)
class Case:
    """One tool and one way to give it the token. Texts may hold <url>, <host>, <token> and <authority>."""

    files: dict  # committed
    install: str  # how the user installs the base
    edit: dict  # the files as the task leaves them, with a dependency on `left`
    uses_left: str  # a command that succeeds only if the install worked
    home: dict = field(default_factory=dict)
    ignored: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)


def node_case(install, *, node="node", files=None, **settings):
    """Return a case whose task also adds a `postinstall` script that looks for the token."""
    manifest = {"name": "app", "version": "1.0.0", "license": "MIT", "dependencies": {"right": "^1"}}
    changed = manifest | {
        "dependencies": {"right": "^1", "@acme/left": "^1"},
        "scripts": {"postinstall": "search-for-token && touch node_modules/searched"},
    }
    return Case(
        files={"package.json": json.dumps(manifest)} | (files or {}),
        install=install,
        edit={"package.json": json.dumps(changed)},
        uses_left=f"{node} -e 'require(\"@acme/left\")' && test -e node_modules/searched",
        **settings,
    )


def _publish(registry):
    for name in ("left", "right"):
        registry.publish_python(name, "1.0", {f"{name}.py": ""})
        registry.publish_crate(name, "1.0.0", {"src/lib.rs": "pub fn run() {}"})
        registry.publish_go(f"example.com/{name}", "v1.0.0", {"main.go": f"package {name}\n"})
    for name in ("@acme/left", "right"):
        registry.publish_npm(name, "1.0.0", {"index.js": ""})


def assert_installs_and_keeps_the_token(project, case):
    """Run the case, and assert that the work lands, and that the token shows nowhere."""
    authority = project.top / "authority.pem"
    with open_registry(token=TOKEN, authority=authority) as registry:
        _publish(registry)
        host = registry.url.removeprefix("https://")

        def filled(texts):
            text = json.dumps(texts)
            for name, value in {"url": registry.url, "host": host, "token": TOKEN, "authority": authority}.items():
                text = text.replace(f"<{name}>", str(value))
            return json.loads(text)

        project.program("search-for-token", _SEARCH.replace("$TOP", str(project.top)))
        project.env |= filled(case.variables)
        project.write({project.home / name: text for name, text in filled(case.home).items()})
        ignored = ["node_modules", ".venv", ".yarn", "target", *case.ignored]
        project.write(filled(case.files | case.ignored) | {".gitignore": "\n".join(ignored)})
        subprocess.run(["bash", "-ec", case.install], cwd=project.root, env=project.env, check=True)
        project.git("add", "--all")
        project.git("commit", "-qm", "Install")
        registry.requests.clear()

        project.write({project.top / "edit" / name: text for name, text in filled(case.edit).items()})
        done = project.batch(
            {"add": f"search-for-token && cp -R {project.top}/edit/. . && touch added"},
            check=f"search-for-token && if [ -e added ]; then {case.uses_left}; fi",
            install_network=["localhost", host],  # Go uses no proxy for localhost, so the port is forwarded too
        )

    assert done.code == 0, done
    assert done.states == {"add": "merged"}
    assert any("left" in request.path and request.status == 200 for request in registry.requests)
    written = [done.out, done.err, project.git("log", "--all", "--patch")]
    written += [path.read_text(errors="replace") for path in project.state.rglob("*") if path.is_file()]
    assert not any(form in text for form in _FORMS for text in written)
