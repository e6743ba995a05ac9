"""What Java, Maven and Gradle need in a sandbox.

Java reads system properties, and not the variables that other tools read. JAVA_TOOL_OPTIONS would reach every JVM, but
each would then print a line about it, which breaks whatever compares or parses the output. So the properties go into
the variables that the build tools' own scripts read, and the proxy also into the JDK's file of network defaults.
"""

import os
import pwd
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ramet.sandbox.caches import MAVEN
from ramet.sandbox.policy import Mount, Spec, shared_folders, within
from ramet.supervisor.worktrees.network.hosts import LOOPBACK_NAMES

_OPTION_VARIABLES = ("MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS", "ANT_OPTS", "JAVA_OPTS")
# Maven's resolver heeds Java's proxy only when it is told to, by one name in Maven 3.9 and by another in Maven 4.
_RESOLVER_SWITCHES = ("aether.connector.http.useSystemProperties", "aether.transport.apache.useSystemProperties")
# Maven notes which repository each file came from, and disowns the files of a mirror that its settings do not name.
_TRACKING_FILE_NAMES = ("aether.enhancedLocalRepository.trackingFilename", "aether.lrm.enhanced.trackingFilename")


def with_java_settings(spec: Spec, folder: Path, proxy_port: int | None, *, mounts: bool) -> Spec:
    """Return the `spec` of the workspace in `folder`, with the options and the files that Java's tools need."""
    env = dict(spec.env)
    added_mounts = []
    properties: dict[str, dict[str, str]] = {name: {} for name in _OPTION_VARIABLES}

    maven_home = Path(env[MAVEN.variable])
    if maven_home != _maven_home_by_default():
        properties["MAVEN_OPTS"]["maven.repo.local"] = str(maven_home / "repository")
    if settings := _hidden_maven_settings(spec):
        properties["MAVEN_OPTS"] |= dict.fromkeys(_TRACKING_FILE_NAMES, "_ramet.repositories")
        # Maven stops at a file of settings that is empty or that it may not read.
        if mounts:
            (folder / "settings.xml").write_text("<settings/>\n")
            added_mounts.append(Mount(folder / "settings.xml", settings))
        else:
            properties["MAVEN_OPTS"]["user.home"] = env["TMPDIR"]
            properties["MAVEN_OPTS"]["maven.repo.local"] = str(maven_home / "repository")

    # With the machine's own network, Gradle would hand the build to one of the user's daemons, outside the sandbox.
    properties["GRADLE_OPTS"]["org.gradle.daemon.registry.base"] = f"{env['TMPDIR']}/.gradle-daemons"

    if proxy_port:
        proxy = _proxy_properties(env, proxy_port)
        for name in _OPTION_VARIABLES:
            properties[name] |= proxy
        properties["MAVEN_OPTS"] |= dict.fromkeys(_RESOLVER_SWITCHES, "true")
        if mounts:
            added_mounts += _network_defaults(spec, proxy, folder / "net.properties")

    for name, values in properties.items():
        # The scripts split these variables at white space. Of two options the later wins, so the user's come last.
        options = [f"-D{key}={value}" for key, value in values.items() if len(value.split()) <= 1]
        if options:
            env[name] = " ".join([*options, env.get(name, "")]).rstrip()
    return replace(spec, env=env, mounts=(*spec.mounts, *added_mounts))


def _maven_home_by_default() -> Path | None:
    """Return the folder that Maven uses by itself. Java takes the home folder from the account, and not from HOME."""
    with suppress(KeyError):
        return Path(pwd.getpwuid(os.getuid()).pw_dir, MAVEN.usual_place).resolve()
    return None


def _hidden_maven_settings(spec: Spec) -> Path | None:
    """Return the real path of the user's settings.xml, if the sandbox hides it."""
    settings = (Path.home() / MAVEN.usual_place / "settings.xml").resolve()
    if settings not in spec.hidden or not settings.is_file():
        return None
    mount = _nearest_mount(settings, spec)
    # In any other mount, the user has opened the file with `readable`, or it is not the user's file that is there.
    if mount and mount.target != Path(spec.env[MAVEN.variable]):
        return None
    return settings


def _proxy_properties(env: Mapping[str, str], port: int) -> dict[str, str]:
    """Return Java's properties for Ramet's proxy."""
    properties = {}
    for scheme in ("http", "https"):
        properties[f"{scheme}.proxyHost"] = "127.0.0.1"
        properties[f"{scheme}.proxyPort"] = str(port)
    # Java spares all of the loopback's names unless this list is empty.
    if not set(env.get("no_proxy", "").split(",")).issuperset(LOOPBACK_NAMES):
        properties["http.nonProxyHosts"] = ""
    return properties


def _network_defaults(spec: Spec, proxy: Mapping[str, str], file: Path) -> list[Mount]:
    """Write the net.properties of the user's JDK to `file` with the proxy added, and return its mount."""
    program = shutil.which("java")
    home = os.environ.get("JAVA_HOME") or (program and Path(program).resolve().parent.parent)
    if not home:
        return []
    for name in ("conf", "lib", "jre/lib"):
        original = Path(home, name, "net.properties").resolve()
        if not _is_shown_read_only(original, spec):
            continue
        with suppress(OSError):
            lines = [f"{key}={value}\n" for key, value in proxy.items()]
            file.write_bytes(original.read_bytes() + b"\n" + "".join(lines).encode())
            return [Mount(file, original)]
    return []


def _is_shown_read_only(path: Path, spec: Spec) -> bool:
    """Return whether the sandbox has the machine's file. Where a child writes, a link could misdirect a mount."""
    if within(path, spec.hidden):
        return False
    if mount := _nearest_mount(path, spec):
        return mount == Mount(mount.target, mount.target)
    return not within(path, shared_folders())


def _nearest_mount(path: Path, spec: Spec) -> Mount | None:
    enclosing = [mount for mount in spec.mounts if path.is_relative_to(mount.target)]
    return max(enclosing, key=lambda mount: len(mount.target.parts), default=None)
