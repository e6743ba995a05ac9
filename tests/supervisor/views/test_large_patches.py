"""Patches that are larger than is ever held in memory."""

import io
import json

import pytest

from ramet.supervisor.errors import RametError
from ramet.supervisor.git import command
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.views import diff
from ramet.supervisor.views.export import export


def test_a_large_patch_is_streamed_or_else_the_way_to_it_is_named(project, monkeypatch):
    base = project.git("rev-parse", "HEAD")
    done = project.batch({"a": "seq 300000 > large"})
    commit = done.tasks["a"]["commit"]
    repo = Repository(project.root)
    monkeypatch.setattr(command, "_MAX_OUTPUT", 1 << 20)

    document = json.loads(export(SessionFolder(project.folder(done.json["session"])), repo, redacted=False))
    attempt = document["tasks"][0]["attempts"][0]
    assert attempt["patch"] is None
    assert "limit of 1 MiB" in attempt["patch_omitted"]
    assert f"git diff {base[:12]} {commit[:12]}" in attempt["patch_omitted"]

    with pytest.raises(RametError, match=r"limit of 1 MiB.*git diff"):
        diff.patch(repo, base, commit, stat=False)

    file = io.BytesIO()
    diff.write_patch(repo, base, commit, file, stat=False)
    assert file.getvalue().endswith(b"\n+300000\n")
