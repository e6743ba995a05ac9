"""What an install is handed of the user's settings. tests/projects runs the real tools on the same."""

import base64
import json
import os
import tomllib
from pathlib import Path
from unittest import mock

import pytest

from ramet.supervisor.dependencies.registries import registry_hosts, secrets, user_settings
from ramet.supervisor.dependencies.secret_files import files_with_secrets

TOKEN = "token-0123456789abcdef"
OTHER = "unrelated-0123456789"
MIRROR = "https://corp.test/x/"
WITH_LOGIN = f"https://me:{TOKEN}@corp.test/x/"
NETRC = f"machine corp.test login me password {TOKEN}\nmachine mail.test login me password {OTHER}\n"
POETRY_PROJECT = f'[[tool.poetry.source]]\nname = "my-corp"\nurl = "{MIRROR}"\n'
CARGO_MIRROR = f'[source.crates-io]\nreplace-with = "corp"\n[registries.corp]\nindex = "sparse+{MIRROR}"\n'
FOLDER = Path("/settings")


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class User:
    def __init__(self, home):
        self.home = home
        self.checkout = home / "app"
        self.checkout.mkdir()

    def has(self, settings):
        """Give the user files, by their paths in the home folder, and variables, by `$NAME`."""
        for name, text in settings.items():
            if name.startswith("$"):
                os.environ[name[1:]] = text
            else:
                (self.home / name).parent.mkdir(parents=True, exist_ok=True)
                (self.home / name).write_text(text)

    def settings(self, tool, *, credentials=True):
        return user_settings(tool, self.checkout, FOLDER, credentials=credentials)

    def handed(self, tool, *, credentials=True):
        settings = self.settings(tool, credentials=credentials)
        return "\n".join([*settings.variables.values(), *settings.files.values()])


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A user with no settings, who is not touched by those of this machine."""
    real = Path.is_file
    monkeypatch.setattr(Path, "is_file", lambda path: path.is_relative_to(tmp_path) and real(path))
    with mock.patch.dict(os.environ, {"HOME": str(tmp_path), "PATH": ""}, clear=True):
        yield User(tmp_path)


SETUPS = {
    "npm token": ("npm", {".npmrc": f"registry={MIRROR}\n//corp.test/x/:_authToken={TOKEN} ; mine"}),
    "npm password": ("npm", {".npmrc": f'registry={MIRROR}\n//corp.test/:_password="{encoded(TOKEN)}"'}),
    "npm auth": ("npm", {".npmrc": f"registry={MIRROR}\n//corp.test/:_auth={encoded('me:' + TOKEN)}"}),
    "npm variables": ("npm", {"$NPM_CONFIG_REGISTRY": MIRROR, "$npm_config_//corp.test/:_authToken": TOKEN}),
    "npm ignored file": ("npm", {"app/.npmrc": f"registry={WITH_LOGIN}"}),
    "npm named variable": ("npm", {"app/.npmrc": f"registry={MIRROR}\n//corp.test/:_authToken=${{T}}", "$T": TOKEN}),
    "pnpm": ("pnpm", {".config/pnpm/rc": f"registry={MIRROR}\n//corp.test/:_authToken={TOKEN}"}),
    "yarn 1": ("yarn", {".yarnrc": f'registry "{MIRROR}"\n"//corp.test/:_authToken" "{TOKEN}"'}),
    "yarn 4": ("yarn", {".yarnrc.yml": f"npmRegistryServer: {MIRROR}\nnpmAuthToken: {TOKEN}", "app/.yarnrc.yml": ""}),
    "yarn 4 dotenv": (
        "yarn",
        {"app/.yarnrc.yml": f"npmRegistryServer: {MIRROR}\nnpmAuthToken: ${{T:-}}", "app/.env.yarn": f"T={TOKEN}"},
    ),
    "pip file": ("pip", {".config/pip/pip.conf": f"[global]\nindex-url = {WITH_LOGIN}"}),
    "pip netrc": ("pip", {"$PIP_INDEX_URL": MIRROR, ".netrc": NETRC}),
    "uv file": ("uv", {".config/uv/uv.toml": f'[[index]]\nurl = "{WITH_LOGIN}"\ndefault = true'}),
    "uv variables": ("uv", {"$UV_DEFAULT_INDEX": f"my-corp={MIRROR}", "$UV_INDEX_MY_CORP_PASSWORD": TOKEN}),
    "uv store": (
        "uv",
        {
            "$UV_INDEX_URL": MIRROR,
            ".local/share/uv/credentials/credentials.toml": (
                f'[[credential]]\nservice = "{MIRROR}"\nusername = "me"\npassword = "{TOKEN}"\n'
                f'[[credential]]\nservice = "https://mail.test"\ntoken = "{OTHER}"'
            ),
        },
    ),
    "cargo": (
        "cargo",
        {
            ".cargo/config.toml": CARGO_MIRROR,
            ".cargo/credentials.toml": f'[registry]\ntoken = "{OTHER}"\n[registries.corp]\ntoken = "{TOKEN}"',
        },
    ),
    "go": ("go", {".config/go/env": f"GOPROXY={WITH_LOGIN},direct\nGOSUMDB=off"}),
    "go netrc": ("go", {"$GOPROXY": MIRROR, "$GONOSUMDB": "*", ".netrc": NETRC}),
}
# The tree names these registries, so only the logins are handed out.
NAMED_BY_THE_TREE = {
    "requirements": ("pip", {"app/requirements.txt": "-i https://${U}:${T}@corp.test/x/", "$U": "me", "$T": TOKEN}),
    "poetry": (
        "poetry",
        {
            "app/pyproject.toml": POETRY_PROJECT,
            ".config/pypoetry/auth.toml": (
                f'[http-basic.my-corp]\nusername = "me"\npassword = "{TOKEN}"\n'
                f'[http-basic.upload]\npassword = "{OTHER}"\n[pypi-token]\npypi = "{OTHER}"'
            ),
        },
    ),
}


@pytest.mark.parametrize("name", [*SETUPS, *NAMED_BY_THE_TREE])
def test_a_token_is_known_and_is_handed_out_only_with_credentials(user, name):
    tool, settings = (SETUPS | NAMED_BY_THE_TREE)[name]
    user.has(settings | {"$DATABASE_PASSWORD": OTHER})
    known = secrets(user.checkout)
    assert TOKEN in known
    assert registry_hosts(tool, user.checkout) == ("corp.test",)
    for asked in (tool, "install"):
        assert any(secret in user.handed(asked) for secret in known)
        assert OTHER not in user.handed(asked)
        without = user.handed(asked, credentials=False)
        assert not any(secret in without for secret in known)
        assert MIRROR in without or name in NAMED_BY_THE_TREE


@pytest.mark.parametrize("name", [*SETUPS, *NAMED_BY_THE_TREE])
def test_a_providers_key_is_never_handed_out(user, name):
    tool, settings = (SETUPS | NAMED_BY_THE_TREE)[name]
    user.has(settings | {"$ANTHROPIC_API_KEY": TOKEN})
    handed = user.handed(tool)
    assert not any(form in handed for form in (TOKEN, encoded(TOKEN), encoded(f"me:{TOKEN}")))


def test_a_tool_gets_no_other_tools_token(user):
    user.has(SETUPS["npm token"][1])
    assert TOKEN not in user.handed("cargo") + user.handed("uv") + user.handed("go")


def test_only_a_setting_for_registries_can_name_a_variable(user):
    user.has({"app/.npmrc": "message=${CLOUD}\n//corp.test/:_authToken=${T}", "$CLOUD": OTHER, "$T": TOKEN})
    assert OTHER not in user.handed("npm")
    assert user.settings("npm").variables["T"] == TOKEN
    assert user.settings("npm", credentials=False).variables["T"] == ""


def test_a_variable_outranks_the_project_and_the_project_the_user(user):
    user.has({".npmrc": "registry=https://a.test\nproxy=http://p.test\ncache=/x\nlegacy-peer-deps=true"})
    assert user.settings("npm").files["npmrc"] == 'registry="https://a.test"\nlegacy-peer-deps="true"\n'
    user.has({"app/.npmrc": "registry=https://b.test:8443\n@acme:registry=https://scope.test"})
    assert registry_hosts("npm", user.checkout) == ("b.test:8443", "scope.test")
    user.has({"$npm_config_registry": "https://c.test"})
    assert user.settings("npm").variables["npm_config_registry"] == "https://c.test"


def test_a_password_is_known_in_each_form_in_which_it_is_printed(user):
    user.has({"$PIP_INDEX_URL": "https://me:p%40ss%2fword@corp.test/"})
    assert {"p@ss/word", "p%40ss%2fword", "p%40ss%2Fword", encoded("me:p@ss/word")} <= secrets(user.checkout)


def test_ordinary_words_are_not_taken_for_secrets(user):
    user.has({"$PIP_INDEX_URL": "https://__token__:test@corp.test/", "$UV_INDEX": "https://anonymous@corp.test/"})
    assert not {"test", "__token__", "anonymous", ""} & secrets(user.checkout)


def test_a_clients_key_is_a_secret_and_an_authority_is_not(user):
    key = f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}\n{'B' * 64}\n-----END PRIVATE KEY-----\n"
    authority = "-----BEGIN CERTIFICATE-----\nC\n-----END CERTIFICATE-----\n"
    user.has({"key.pem": key, "ca.pem": authority, "$PIP_CLIENT_CERT": "~/key.pem", "$PIP_CERT": "~/ca.pem"})
    assert set(user.settings("pip").files.values()) == {key, authority}
    without = user.settings("pip", credentials=False)
    assert without.files == {Path(without.variables["PIP_CERT"]).name: authority}
    assert "B" * 64 in secrets(user.checkout)
    user.has({".ssh/id_rsa": key, "app/.npmrc": "keyfile=~/.ssh/id_rsa"})
    assert key not in user.handed("npm")


def test_git_gets_the_login_of_a_private_module(user):
    user.has({"app/go.mod": "require corp.test/a/b v1.0.0", "$GOPRIVATE": "*.test/a", ".netrc": NETRC})
    variables = user.settings("go").variables
    assert variables["GIT_CONFIG_KEY_0"] == "http.https://corp.test/.extraHeader"
    assert variables["GIT_CONFIG_VALUE_0"] == f"Authorization: Basic {encoded('me:' + TOKEN)}"
    assert "corp.test" in registry_hosts("go", user.checkout)


def test_without_settings_the_public_registries_are_needed(user):
    assert registry_hosts("uv", user.checkout) == ("pypi.org", "files.pythonhosted.org")
    assert registry_hosts("pnpm", user.checkout) == ("registry.npmjs.org",)
    assert {"index.crates.io", "proxy.golang.org"} < set(registry_hosts("install", user.checkout))
    assert secrets(user.checkout) == set()


@pytest.mark.parametrize(
    "text",
    [
        "\0[[[ = : {",
        "index = 3\nregistries = 1\nsource = []\ncredential = 2\nindex-url = [1]\n[tool]\nuv = 1\npoetry.source = [1]",
        "npmScopes: [1]\nnpmRegistries: {a: b}\nnpmAuthToken: {}\nregistries: x",
        "registry=http://[\n_auth=é\nGOPROXY=http://a:b\ncafile=\0",
        '[source.crates-io]\nreplace-with = "a"\n[source.a]\nreplace-with = "crates-io"',
    ],
)
def test_a_broken_file_counts_as_empty(user, text):
    names = {name for _, settings in (SETUPS | NAMED_BY_THE_TREE).values() for name in settings}
    user.has({name: text for name in names if not name.startswith("$")})
    assert "pypi.org" in registry_hosts("install", user.checkout)
    assert json.dumps(user.handed("install"))


def test_a_file_with_a_secret_is_found_and_keeps_its_other_settings(user):
    user.has(
        {
            ".config/pip/pip.conf": f"[global]\nindex-url = {WITH_LOGIN}\nproxy = me:{TOKEN}@proxy.test:80\n",
            ".config/pnpm/rc": f"store-dir=/store\n# //corp.test/:_authToken={TOKEN}\n_auth = {TOKEN}\n",
            ".cargo/config.toml": f"{CARGO_MIRROR}token = '{TOKEN}'\n",
            ".config/go/env": f"GOPROXY={MIRROR}\n",
            ".npmrc": "//corp.test/:_authToken=${T}\n//corp.test/:_password = ${P}\n",
            "logins": NETRC,
            "$NETRC": str(user.home / "logins"),
        }
    )
    found = {str(path.relative_to(user.home)): text for path, text in files_with_secrets(user.checkout).items()}
    assert tomllib.loads(found.pop(".cargo/config.toml")) == tomllib.loads(f'{CARGO_MIRROR}token = ""')
    assert found == {
        ".config/pip/pip.conf": f"[global]\nindex-url = {MIRROR}\nproxy = proxy.test:80\n",
        ".config/pnpm/rc": "store-dir=/store\n\n\n",
        "logins": None,
    }
