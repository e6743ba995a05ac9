"""Small npm and uv projects whose packages, in versions 1 and 2, come from a loopback registry.

Each package has a `value`, which the project's test expects to be "fine". Version 2 of those in `breaking` changes it.
"""

import json
import subprocess
import tomllib


class NpmProject:
    """A committed npm project, with its dependencies installed as the user would have them."""

    CHECK = "node test.js"
    _TEST = """\
for (const name of Object.keys(require("./package.json").dependencies)) {
  require("assert").equal(require(name).value, "fine", `${name} has changed its value`);
}
"""

    def __init__(self, project, registry, names, breaking=()):
        self.project = project
        self.network = [registry.url.removeprefix("http://")]
        for name in names:
            for major in (1, 2):
                value = "changed" if major == 2 and name in breaking else "fine"
                registry.publish_npm(name, f"{major}.0.0", {"index.js": f"exports.value = {value!r};"})
        (project.home / ".npmrc").write_text(f"registry={registry.npm_url}\naudit=false\nupdate-notifier=false\n")
        manifest = {"name": "app", "version": "1.0.0", "dependencies": dict.fromkeys(names, "1.0.0")}
        project.write({"package.json": json.dumps(manifest, indent=2) + "\n", "test.js": self._TEST})
        run(project, "npm install")
        commit_all(project)

    def upgrade(self, name, version="2.0.0"):
        """The command of a child that has no network, and only edits the manifest."""
        return f"""perl -pi -e 's/"{name}": "[^"]*"/"{name}": "{version}"/' package.json"""

    def locked(self, commit):
        packages = json.loads(self.project.show(commit, "package-lock.json"))["packages"]
        return {path.removeprefix("node_modules/"): entry["version"] for path, entry in packages.items() if path}

    def check_afresh(self, commit):
        run(self.project, f"npm ci && {self.CHECK}", cwd=fresh_clone(self.project, commit))


class UvProject:
    """The same for uv, which must be on the project's PATH."""

    CHECK = "python test.py"
    _TEST = """\
import importlib, tomllib
for requirement in tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"]:
    name = requirement.partition("==")[0]
    assert importlib.import_module(name).value == "fine", f"{name} has changed its value"
"""

    def __init__(self, project, registry, names, breaking=()):
        self.project = project
        self.network = [registry.url.removeprefix("http://")]
        for name in names:
            for major in (1, 2):
                value = "changed" if major == 2 and name in breaking else "fine"
                registry.publish_python(name, f"{major}.0.0", {f"{name}.py": f"value = {value!r}\n"})
        project.env |= {"UV_DEFAULT_INDEX": registry.pypi_url, "UV_PYTHON_DOWNLOADS": "never"}
        requirements = "".join(f'    "{name}==1.0.0",\n' for name in names)
        manifest = (
            f'[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = [\n{requirements}]\n'
        )
        project.write({"pyproject.toml": manifest, "test.py": self._TEST})
        run(project, "uv sync")
        commit_all(project)

    def upgrade(self, name, version="2.0.0"):
        return f"""perl -pi -e 's/"{name}==[^"]*"/"{name}=={version}"/' pyproject.toml"""

    def locked(self, commit):
        packages = tomllib.loads(self.project.show(commit, "uv.lock"))["package"]
        return {package["name"]: package["version"] for package in packages if package["name"] != "app"}

    def check_afresh(self, commit):
        run(self.project, f"uv run --locked {self.CHECK}", cwd=fresh_clone(self.project, commit))


def run(project, command, cwd=None):
    done = subprocess.run(command, shell=True, cwd=cwd or project.root, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def commit_all(project):
    project.git("add", "--all")
    project.git("commit", "-qm", "Declare the dependencies")


def fresh_clone(project, commit):
    clone = project.top / "fresh"
    project.git("clone", "-q", ".", str(clone))
    project.git("-C", str(clone), "checkout", "-q", commit)
    return clone
