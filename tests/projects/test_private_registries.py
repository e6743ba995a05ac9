"""Each tool installs from a registry that demands a token, with the settings that its user already has.

The tools themselves come from PyPI and npm, outside Ramet. Cargo and Go must be on the machine.
"""

import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from support.people import ROOT, InTheOpen, needs
from support.private_registry import Case, assert_installs_and_keeps_the_token, node_case

pytestmark = [pytest.mark.downloads, pytest.mark.linux, pytest.mark.timeout(900)]

NPMRC = "registry=<url>/npm/\ncafile=<authority>\n//<host>/npm/:_authToken=<token>\n"
YARNRC = 'npmRegistries:\n  "<url>/npm/":\n    npmAlwaysAuth: true\n    npmAuthToken: <token>\n'
NETRC = "machine localhost login me password <token>\n"
WITH_LOGIN = "https://me:<token>@<host>"
TRUST = {"SSL_CERT_FILE": "<authority>"}
POETRY = '[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "corp"\nurl = "<url>/simple"\n'
EDITABLE = "python3 -m venv .venv; pwd > $(echo .venv/lib/*/site-packages)/app.pth; .venv/bin/pip install"
SEARCH_AT_START = "import os\nif os.system('search-for-token'):\n    os._exit(1)\n"
CARGO_CONFIG = """
http.cainfo = "<authority>"
source.crates-io.replace-with = "corp"
registry.global-credential-providers = ["cargo:token"]
[registries.corp]
index = "sparse+<url>/cargo/"
"""


def pyproject_case(install, rest="", **settings):
    head = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
    return Case(
        files={"pyproject.toml": f'{head}dependencies = ["right"]\n{rest}'},
        install=install,
        edit={"pyproject.toml": f'{head}dependencies = ["left", "right"]\n{rest}'},
        uses_left=".venv/bin/python -c 'import left'",
        **settings,
    )


def pip_case(options="", install="python3 -m venv .venv; .venv/bin/pip install", **settings):
    return Case(
        files={"requirements.txt": f"{options}right\n"},
        install=f"{install} --disable-pip-version-check -r requirements.txt",
        edit={"requirements.txt": f"{options}right>=1\nleft\n"},
        uses_left=".venv/bin/python -c 'import left'",
        **settings,
    )


def cargo_case(**settings):
    manifest = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nright = "1"\n'
    return Case(
        files={"Cargo.toml": manifest, "src/main.rs": "fn main() {}"},
        install="cargo fetch",
        edit={"Cargo.toml": manifest + 'left = "1"\n', "src/main.rs": "fn main() { left::run() }"},
        uses_left="cargo check --offline",
        **settings,
    )


def go_case(**settings):
    manifest = "module app\n\ngo 1.19\n\nrequire example.com/right v1.0.0\n"
    source = 'package app\n\nimport _ "example.com/right"\n'
    return Case(
        files={"go.mod": manifest, "app.go": source},
        install="go mod tidy",
        edit={
            "go.mod": manifest + "require example.com/left v1.0.0\n",
            "app.go": source + 'import _ "example.com/left"\n',
        },
        uses_left="go build ./...",
        **settings,
    )


CASES = {
    "npm with a named variable": node_case(
        "npm install --no-audit",
        files={".npmrc": NPMRC.replace("<token>", "${NPM_TOKEN}")},
        variables={"NPM_TOKEN": "<token>"},
    ),
    "npm with an ignored file": node_case("npm install --no-audit", ignored={".npmrc": NPMRC}),
    "pnpm with its own file": node_case(
        "pnpm install", home={".config/pnpm/rc": NPMRC}, variables={"npm_config_cafile": "<authority>"}
    ),
    "yarn with a named variable": node_case(
        "yarn install",
        files={".npmrc": NPMRC.replace("<token>", "${NPM_TOKEN}") + "always-auth=true\n"},
        home={".yarnrc": "disable-self-update-check true\n"},
        variables={"NPM_TOKEN": "<token>"},
    ),
    "berry with a file at home": node_case(
        "yarn install",
        files={".yarnrc.yml": "nodeLinker: node-modules\nenableTelemetry: false\n"},
        home={".yarnrc.yml": YARNRC + "npmRegistryServer: <url>/npm/\nhttpsCaFilePath: <authority>\n"},
    ),
    "pip with a login in its file": pip_case(
        home={".config/pip/pip.conf": f"[global]\nindex-url = {WITH_LOGIN}/simple\ncert = <authority>\n"}
    ),
    "pip with a module that the work puts in its way": replace(
        pip_case(install=EDITABLE, variables={"PIP_INDEX_URL": f"{WITH_LOGIN}/simple", "PIP_CERT": "<authority>"}),
        edit={"requirements.txt": "right\nleft\n", "sitecustomize.py": SEARCH_AT_START},
    ),
    "pip with a named variable": pip_case(
        "--index-url https://me:${INDEX_TOKEN}@<host>/simple\n",
        variables={"INDEX_TOKEN": "<token>", "PIP_CERT": "<authority>", "PIP_CONFIG_FILE": os.devnull},
    ),
    "uv with a login in its file": pyproject_case(
        "uv sync",
        home={".config/uv/uv.toml": f'[[index]]\nurl = "{WITH_LOGIN}/simple"\ndefault = true\n'},
        variables=TRUST,
    ),
    "uv with a requirements file": pip_case(
        install="uv venv; uv pip install", variables=TRUST | {"UV_DEFAULT_INDEX": f"{WITH_LOGIN}/simple"}
    ),
    "uv with netrc": pyproject_case(
        "uv sync", home={".netrc": NETRC}, variables=TRUST | {"UV_DEFAULT_INDEX": "<url>/simple"}
    ),
    "poetry with its file of logins": pyproject_case(
        "poetry install",
        POETRY,
        home={".config/pypoetry/auth.toml": '[http-basic.corp]\nusername = "me"\npassword = "<token>"\n'},
        variables={"POETRY_CERTIFICATES_CORP_CERT": "<authority>", "POETRY_VIRTUALENVS_IN_PROJECT": "true"},
    ),
    "cargo with a token in its settings": cargo_case(home={".cargo/config.toml": CARGO_CONFIG + 'token = "<token>"'}),
    "cargo after a login": cargo_case(
        home={".cargo/config.toml": CARGO_CONFIG, ".cargo/credentials.toml": 'registries.corp.token = "<token>"'}
    ),
    "go with a login in its file": go_case(
        home={".config/go/env": f"GOPROXY={WITH_LOGIN}/go\nGOSUMDB=off\n"}, variables=TRUST
    ),
    "go with netrc": go_case(
        home={".netrc": NETRC + NETRC.replace("localhost", "<host>")},
        variables=TRUST | {"GOPROXY": "<url>/go", "GOSUMDB": "off"},
    ),
}
FROM_NPM = {"pnpm": "pnpm@10", "yarn": "yarn@1", "berry": "@yarnpkg/cli-dist@4"}


@pytest.fixture(scope="module")
def folder_of():
    """A function that returns the folder of a tool's program. The tools lie where a sandbox sees them."""
    with closing(InTheOpen("root" if ROOT else "user")) as place:

        def install(tool):
            top = place.top / tool
            if tool in FROM_NPM:
                if not top.exists():
                    subprocess.run([needs("npm"), "install", "--global", "--prefix", top, FROM_NPM[tool]], check=True)
            elif tool in ("uv", "poetry"):
                if not top.exists():
                    subprocess.run([sys.executable, "-m", "venv", top / "environment"], check=True)
                    subprocess.run([top / "environment/bin/pip", "install", "--quiet", tool], check=True)
                    (top / "bin").mkdir()
                    (top / "bin" / tool).symlink_to(top / "environment/bin" / tool)
            elif tool != "pip":
                return Path(needs(tool)).parent
            return top / "bin"

        yield install


@pytest.mark.parametrize("name", CASES)
def test_a_tool_installs_with_the_users_token_and_nothing_else_sees_it(folder_of, name):
    with closing(InTheOpen("root" if ROOT else "user")) as project:
        project.env["PATH"] = os.pathsep.join([str(project.bin), str(folder_of(name.split()[0])), os.environ["PATH"]])
        project.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
        # The user's own install must ask no other host.
        project.env |= {"npm_config_update_notifier": "false", "POETRY_KEYRING_ENABLED": "false"}
        assert_installs_and_keeps_the_token(project, CASES[name])
