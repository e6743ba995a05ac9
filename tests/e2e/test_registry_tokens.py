"""The tokens of the user's registries reach no child. tests/projects has an install with each tool."""

import os
from contextlib import closing

import pytest

from support.people import ROOT, InTheOpen, needs
from support.private_registry import TOKEN, assert_installs_and_keeps_the_token, node_case

pytestmark = [pytest.mark.linux, pytest.mark.slow]


@pytest.fixture
def project():
    """Outside /tmp, where a child sees the home folder, as it sees a user's."""
    with closing(InTheOpen("root" if ROOT else "user")) as made:
        yield made


@pytest.mark.parametrize("overlay", [True, False])
def test_a_child_sees_the_package_managers_settings_without_their_tokens(project, overlay):
    if not overlay:
        project.refuse_overlays()
    files = {
        ".config/pip/pip.conf": f"[global]\nindex-url = https://me:{TOKEN}@corp.test/pip\nproxy = http://proxy.test\n",
        ".config/uv/uv.toml": f'index-url = "https://{TOKEN}@corp.test/uv"\n',
        ".config/pnpm/rc": f"registry=https://corp.test/pnpm\n//corp.test/:_authToken={TOKEN}\n",
        ".config/go/env": f"GOPROXY=https://me:{TOKEN}@corp.test/go\n",
        ".cargo/config.toml": f'[registries.corp]\nindex = "https://corp.test/cargo"\ntoken = "{TOKEN}"\n',
        "logins": f"machine corp.test login me password {TOKEN}\n",
    }
    project.write({project.home / name: text for name, text in files.items()})
    project.commit({"Cargo.toml": ""})  # so that a child without overlays gets a Cargo home of its own
    project.env["NETRC"] = str(project.home / "logins")
    command = f"""
        grep -Rls {TOKEN} ~ /run/ramet
        grep -Rohs 'corp.test/[a-z]\\+' ~ | sort -u
        test "$PIP_PROXY $YARN_HTTPS_PROXY" = "$https_proxy $https_proxy"
    """
    done = project.batch({"a": command}, network=["corp.test"])
    assert done.code == 0, done
    assert done.tasks["a"]["result"].split() == [f"corp.test/{tool}" for tool in ("cargo", "go", "pip", "pnpm", "uv")]


def test_npm_installs_with_the_users_token_and_nothing_else_sees_it(project):
    needs("npm")
    needs("openssl")
    project.env["PATH"] = f"{project.bin}{os.pathsep}{os.environ['PATH']}"
    npmrc = "registry=<url>/npm/\ncafile=<authority>\n//<host>/npm/:_authToken=<token>\n"
    case = node_case("npm install --no-audit --no-update-notifier", home={".npmrc": npmrc})
    assert_installs_and_keeps_the_token(project, case)
