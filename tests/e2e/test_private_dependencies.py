"""Dependency folders are writable and private, also where there is no overlay."""

import pytest


@pytest.mark.linux
@pytest.mark.parametrize("real", [False, True], ids=["fork", "installed"])
def test_doctor_says_that_an_old_bubblewrap_gives_copies(project, no_overlay, real):
    said = " ".join(project.ramet("doctor", real=real).out.split())
    assert "old-bwrap) passed the live probe" in said
    assert "dependency folders are copied" in said
