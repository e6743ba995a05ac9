"""Maven, Gradle and a JDK come from conda-forge. What they download comes from the test's own repository."""

import os
import subprocess
import threading
import zipfile
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.people import ROOT, InTheOpen, needs

pytestmark = [pytest.mark.downloads, pytest.mark.linux, pytest.mark.timeout(900)]

GET = """
public class Get {
    public static void main(String[] words) throws Exception {
        System.out.write(new java.net.URI(words[0]).toURL().openStream().readAllBytes());
        System.out.flush();
    }
}
"""


def pom(name, rest):
    coordinates = f"<groupId>org.acme</groupId><artifactId>{name}</artifactId><version>1</version>"
    return f"<project><modelVersion>4.0.0</modelVersion>{coordinates}{rest}</project>"


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java") / "tools"
    packages = ["maven", "gradle", "openjdk=17"]
    subprocess.run([needs("micromamba"), "create", "-qy", "-p", folder, "-c", "conda-forge", *packages], check=True)
    return folder


@pytest.fixture(params=["overlay", "no-overlay"])
def project(request, tools):
    """Outside /tmp, where the home folder is read-only to a child, as a user's is."""
    with closing(InTheOpen("root" if ROOT else "user")) as made:
        made.env["PATH"] = os.pathsep.join([str(made.bin), str(tools / "bin"), os.environ["PATH"]])
        # Java takes the home folder from the account, and not from HOME.
        made.env["MAVEN_OPTS"] = f"-Duser.home={made.home}"
        if request.param == "no-overlay":
            made.refuse_overlays()
        yield made


@pytest.fixture
def repository(tmp_path):
    for name, packaging in (("parent", "pom"), ("library", "jar")):
        folder = tmp_path / "org/acme" / name / "1"
        folder.mkdir(parents=True)
        (folder / f"{name}-1.pom").write_text(pom(name, f"<packaging>{packaging}</packaging>"))
        zipfile.ZipFile(folder / f"{name}-1.jar", "w").close()
    (tmp_path / "greeting").write_text("hello\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()


def maven_project(repository):
    parent = "<groupId>org.acme</groupId><artifactId>parent</artifactId><version>1</version><relativePath/>"
    central = f"<repository><id>central</id><url>{repository}</url></repository>"
    return {"pom.xml": pom("app", f"<parent>{parent}</parent><repositories>{central}</repositories>")}


def result(project, command, **settings):
    before = sorted(project.home.rglob("*"))
    done = project.batch({"a": command}, env=["MAVEN_OPTS"], **settings)
    assert done.code == 0, done
    assert sorted(project.home.rglob("*")) == before
    return done.tasks["a"]["result"]


def test_maven_and_plain_java_use_the_proxy_in_silence_for_a_user_without_caches(project, repository):
    project.commit(maven_project(repository) | {"Get.java": GET})
    command = f"mvn -B -q validate && java Get.java {repository}/greeting"
    assert result(project, command, network=["localhost"]) == "hello\n"


def test_maven_builds_offline_from_what_a_mirror_in_hidden_settings_gave(project, repository):
    project.commit(maven_project("https://repository.invalid"))
    mirror = f"<mirror><id>company</id><mirrorOf>*</mirrorOf><url>{repository}</url></mirror>"
    project.write({f"{project.home}/.m2/settings.xml": f"<settings><mirrors>{mirror}</mirrors></settings>"})
    subprocess.run(["mvn", "-B", "-q", "validate"], cwd=project.root, env=project.env, check=True)
    assert result(project, "mvn -B -q -o validate && cat ~/.m2/settings.xml") == "<settings/>\n"


def test_gradle_starts_a_daemon_and_adds_to_the_users_cache_through_the_proxy(project, repository):
    build = f"""
        repositories {{ maven {{ url = '{repository}'; allowInsecureProtocol = true }} }}
        configurations {{ wanted }}
        dependencies {{ wanted 'org.acme:library:1' }}
        task show {{ def files = configurations.wanted; doLast {{ println files.singleFile.name }} }}
    """
    project.commit({"build.gradle": build, ".gitignore": ".gradle/\nbuild/\n"})
    (project.home / ".gradle/caches/modules-2").mkdir(parents=True)
    assert result(project, "gradle -q show", network=["localhost"]) == "library-1.jar\n"
