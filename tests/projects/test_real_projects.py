"""Real projects, taken from `ramet init` to a merged change, with overlays and with a bubblewrap that has none.

The projects and their dependencies come from the registries that this machine is set up for. `make test-projects` runs
this.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from support import bubblewraps
from support.debian import Archive
from support.people import ROOT, InTheOpen, needs, needs_overlay

pytestmark = [pytest.mark.downloads, pytest.mark.linux, pytest.mark.timeout(1800)]

# A registry behind a proxy may need these.
CERTIFICATES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT")


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    return Archive(tmp_path_factory.mktemp("debian"))


@pytest.fixture(params=["overlay", "no-overlay"])
def project(request):
    """An empty folder outside /tmp, where the home folder is read-only to a child, as a user's is."""
    with closing(InTheOpen("root" if ROOT else "user")) as made:
        shutil.rmtree(made.root)
        made.root.mkdir()
        made.env["PATH"] = f"{made.bin}{os.pathsep}{os.environ['PATH']}"
        made.env |= {name: os.environ[name] for name in CERTIFICATES if name in os.environ}
        if request.param == "overlay":
            needs_overlay()
        else:
            made.refuse_overlays()
            if shutil.which("apt-get") and (old := request.getfixturevalue("debian").old_bubblewrap()):
                made.env |= bubblewraps.variables_for(old)
        yield made


def sh(project, script, **env):
    """Run a script with the user's own environment, which knows the registries."""
    done = subprocess.run(
        ["bash", "-ec", script], cwd=project.root, env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def unpack_from_npm(project, package, folder="."):
    tarball = sh(project, f"cd ..; npm pack --silent {package}")
    sh(project, f"mkdir -p {folder}; tar xf ../{tarball} -C {folder} --strip-components=1 --no-same-owner")


def finish(running):
    running.process.wait(1500)
    return running.finish()


def init(project, ignored, *flags):
    """Commit the project, run `ramet init` in it, and return what that found."""
    project.git("init", "-q", "-b", "main")
    with (project.root / ".gitignore").open("a") as file:
        file.write(f"\n{ignored}\n")
    project.git("add", "--all")
    project.git("-c", "gc.auto=0", "commit", "-qm", "Import")
    done = finish(project.start("init", "--json", *flags))
    assert done.code == 0, done
    assert done.json["verdict"] == "passed", done
    project.git("add", ".ramet")
    project.git("commit", "-qm", "Set up Ramet")
    return done.json


def one_lands_and_one_is_rejected(project, found, *, source, comment, breakage):
    """Run two tasks with the settings of `ramet init` alone. Return what Ramet says of the one that breaks the code.

    The good task edits `source` and runs the tests itself. The other runs none, so only the check can stop it.
    """
    before = project.fingerprint()
    tasks = {
        "good": f"echo '{comment} A remark.' >> {source} && {found['check']}",
        "breaks": f"{breakage} && ! git diff --quiet",
    }
    done = finish(project.start_batch(tasks))
    assert done.states == {"good": "merged", "breaks": "rejected"}, done
    assert done.tasks["breaks"]["cause"] == "check"
    assert done.json["verified"] is True
    assert project.git("diff", "--name-only", "HEAD", done.json["commit"]) == source
    assert project.fingerprint() == before
    return json.dumps(done.tasks["breaks"])


def test_python_with_an_editable_install(project):
    sh(
        project,
        f"""
        {sys.executable} -m pip download -q --no-deps --no-binary click click==8.1.8 -d ../download
        tar xf ../download/*.tar.gz --strip-components=1 --no-same-owner
        {sys.executable} -m venv .venv && .venv/bin/pip install -q -e . -r requirements/tests.txt
        """,
    )
    found = init(project, ".venv/\n__pycache__/", "--allow-registries")
    assert found["install"]["verdict"] == "passed", found["install"]
    # Its requirements/dev.txt pins an older Click, which must not take the place of the tree's own.
    assert found["install"]["trial"]["verdict"] == "passed", found["install"]
    assert found["check"] == ".venv/bin/python -m pytest -q"
    breakage = "sed -i s/Usage:/Use:/ src/click/formatting.py"
    said = one_lands_and_one_is_rejected(project, found, source="src/click/core.py", comment="#", breakage=breakage)
    assert "tests/test_formatting.py::" in said


def test_node_with_vitest(project):
    needs("npm")
    unpack_from_npm(project, "zod@3.25.76", "../zod")
    shutil.copytree(project.top / "zod/src/v3", project.root / "src")
    # The package has the sources and their tests, but not the files with which its repository runs them.
    manifest = {"name": "app", "type": "module", "scripts": {"test": "vitest"}, "devDependencies": {"vitest": "^3"}}
    config = 'export default { test: { isolate: false, alias: { "zod/v3": `${process.cwd()}/src/index.ts` } } };'
    project.write({"package.json": json.dumps(manifest), "vitest.config.js": config})
    sh(project, "npm install --silent")
    registry = sh(project, "npm config get registry")
    (project.home / ".npmrc").write_text(f"registry={registry}\n")

    found = init(project, "node_modules/", "--allow-registries")
    assert found["check"] == "npm test"
    assert found["install"]["verdict"] == "passed", found["install"]
    assert found["install"]["trial"]["verdict"] == "passed"
    breakage = 'sed -i \'s/"Required"/"Needed"/\' src/locales/en.ts'
    said = one_lands_and_one_is_rejected(project, found, source="src/types.ts", comment="//", breakage=breakage)
    assert ".test.ts" in said


def test_node_with_a_pnpm_workspace(project):
    needs("npm")
    sh(project, "npm install --silent --prefix ../tools pnpm@10")
    project.env["PATH"] = f"{project.top}/tools/node_modules/.bin{os.pathsep}{project.env['PATH']}"
    for name, version in {"has-symbols": "1.1.0", "has-tostringtag": "1.0.2"}.items():
        unpack_from_npm(project, f"{name}@{version}", f"packages/{name}")
        manifest = project.root / "packages" / name / "package.json"
        fields = json.loads(manifest.read_text())
        # Without their linters and release tools.
        fields |= {"devDependencies": {"tape": "^5"}, "scripts": {"test": "tape test/index.js"}}
        fields["dependencies"] = dict.fromkeys(fields.get("dependencies", ()), "workspace:*")
        manifest.write_text(json.dumps(fields))
    project.write({"package.json": '{"private": true}', "pnpm-workspace.yaml": "packages: [packages/*]"})
    sh(project, "../tools/node_modules/.bin/pnpm install --silent", XDG_DATA_HOME=str(project.home / ".local/share"))

    found = init(project, "node_modules/")
    assert found["check"] == "pnpm -r test"
    # Only the dependant's tests notice this, through the workspace's link.
    breakage = "echo 'module.exports = () => false;' >> packages/has-symbols/shams.js"
    source = "packages/has-tostringtag/index.js"
    said = one_lands_and_one_is_rejected(project, found, source=source, comment="//", breakage=breakage)
    assert "not ok" in said


def test_rust_with_cargo(project, debian):
    needs("cargo")
    # The project's home folder has no rustup.
    project.env["PATH"] = f"{sh(project, 'rustc --print sysroot')}/bin{os.pathsep}{project.env['PATH']}"
    crates = project.home / "crates"
    shutil.copytree(debian.unpack("librust-semver-dev", "librust-serde-dev") / "usr/share/cargo/registry", crates)
    shutil.copytree(next(crates.glob("semver-*")), project.root, dirs_exist_ok=True)
    (project.home / ".cargo").mkdir()
    replacement = f'[source.crates-io]\nreplace-with = "debian"\n[source.debian]\ndirectory = "{crates}"\n'
    (project.home / ".cargo/config.toml").write_text(replacement)

    found = init(project, "")
    assert found["check"] == "cargo test"
    assert found["trials"][0]["source"] == ".github/workflows/ci.yml"
    assert found["caches"] == ["target"]
    breakage = 'sed -i \'s/Op::Exact => "="/Op::Exact => "=="/\' src/display.rs'
    said = one_lands_and_one_is_rejected(project, found, source="src/parse.rs", comment="//", breakage=breakage)
    assert "test_exact" in said


def test_go(project, debian):
    needs("go")
    debian.unpack_source("golang-github-google-uuid", project.root)
    found = init(project, "")
    assert found["check"] == "go test ./..."
    breakage = "sed -i 's/return Version(uuid.6. >> 4)/return Version(uuid[6] >> 5)/' uuid.go"
    said = one_lands_and_one_is_rejected(project, found, source="hash.go", comment="//", breakage=breakage)
    assert "TestRandomUUID" in said


POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>annotations</artifactId><version>1</version>
  <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version><scope>test</scope></dependency>
  </dependencies>
  <build><plugins>{plugins}</plugins></build>
</project>
"""


def test_java_with_maven(project, debian):
    needs("mvn")
    needs("javac")
    libraries = ("libmaven-resources-plugin-java", "libmaven-compiler-plugin-java", "libsurefire-java", "junit4")
    repository = project.home / ".m2/repository"
    for top in debian.unpack_missing(*libraries):
        if (top / "usr/share/maven-repo").exists():
            sh(project, f"mkdir -p {repository}; cp -rL {top}/usr/share/maven-repo/. {repository} || true")
    debian.unpack_source("jackson-annotations", project.root)
    # Its wrapper would download another Maven, and its own pom needs release tools that Debian lacks.
    (project.root / "mvnw").unlink()
    plugins = ""
    for name in ("maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin"):
        jars = Path(repository, "org/apache/maven/plugins", name).glob("*/*.jar")
        newest = max((jar.parent.name for jar in jars), key=lambda version: [*map(int, version.split("."))])
        plugins += f"<plugin><artifactId>{name}</artifactId><version>{newest}</version></plugin>"
    project.write({"pom.xml": POM.format(plugins=plugins)})

    found = init(project, "")
    assert found["check"] == "mvn -o test"
    sources = "src/main/java/com/fasterxml/jackson/annotation"
    breakage = f"sed -i 's/this == TRUE/this != TRUE/' {sources}/OptBoolean.java"
    source = f"{sources}/JsonFormat.java"
    said = one_lands_and_one_is_rejected(project, found, source=source, comment="//", breakage=breakage)
    assert "OptBooleanTest" in said


def test_c_with_cmake(project, debian):
    needs("cmake")
    needs("cc")
    debian.unpack_source("jansson", project.root)
    found = init(project, "")
    assert found["setup"] == "cmake -B build"
    assert found["caches"] == ["build"]
    breakage = "sed -i 's/return json_to_array(json)->entries;/return 0;/' src/value.c"
    said = one_lands_and_one_is_rejected(project, found, source="src/dump.c", comment="//", breakage=breakage)
    assert "FAILED" in said
