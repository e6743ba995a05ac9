"""Files from the package archive that this machine's apt is set up for. Nothing is installed."""

import subprocess
from pathlib import Path

from support.people import needs


class Archive:
    """Downloads sources and packages into a folder of its own."""

    def __init__(self, folder):
        needs("apt-get")
        self._folder = folder
        self._has_source_lists = False

    def unpack_source(self, name, target):
        """Unpack a package's upstream source, without Debian's patches."""
        own = self._folder / "sources"
        options = [
            f"-oDir::Etc::SourceList={own}/sources.list",
            "-oDir::Etc::SourceParts=-",
            f"-oDir::State::Lists={own}/lists",
            f"-oDir::Cache={own}",
        ]
        if not self._has_source_lists:
            listed = _run(["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main"], self._folder)
            (own / "lists/partial").mkdir(parents=True, exist_ok=True)
            # In the machine's own order, by which apt chooses among the suites that have one version.
            (own / "sources.list").write_text("\n".join(dict.fromkeys(listed.splitlines())))
            # It fails if any of the machine's archives has no sources.
            subprocess.run(["apt-get", *options, "update"], capture_output=True)
            self._has_source_lists = True
        _run(["apt-get", *options, "source", "--download-only", name], own)
        tarball = next(path for path in own.glob(f"{name}_*.orig.tar.*") if path.suffix != ".asc")
        _run(["tar", "xf", tarball, "--strip-components=1", "--no-same-owner"], target)

    def unpack(self, *packages):
        """Return a folder with the files of these packages, as they would lie beneath `/`."""
        folder = self._folder / packages[0].replace("=", "-")
        if not (folder / "files").exists():
            folder.mkdir(exist_ok=True)
            _run(["apt-get", "download", *packages], folder)
            for package in folder.glob("*.deb"):
                _run(["dpkg-deb", "--extract", package, "files"], folder)
        return folder / "files"

    def unpack_missing(self, *packages):
        """Unpack what an install of these packages would add. Return the folders that have all their files together."""
        plan = _run(["apt-get", "install", "--simulate", "--no-install-recommends", *packages], self._folder)
        missing = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]
        return [Path("/"), self.unpack(*missing)] if missing else [Path("/")]

    def old_bubblewrap(self):
        """Return a bubblewrap that is older than 0.11, and so has no overlay, if the archive has one."""
        for line in _run(["apt-cache", "madison", "bubblewrap"], self._folder).splitlines():
            version = line.split("|")[1].strip()
            if subprocess.run(["dpkg", "--compare-versions", version, "lt", "0.11"]).returncode == 0:
                return self.unpack(f"bubblewrap={version}") / "usr/bin/bwrap"
        return None


def _run(words, folder):
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
