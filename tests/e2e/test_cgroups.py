"""Runtimes such as Java's find their limits through /proc/self/cgroup and the mounts of /sys/fs/cgroup."""

import os

import pytest

pytestmark = pytest.mark.linux


def test_a_child_shares_the_cgroup_namespace_and_no_other(project):
    kinds = ("cgroup", "ipc", "mnt", "net", "pid", "user", "uts")
    done = project.batch({"look": "readlink " + " ".join(f"/proc/self/ns/{kind}" for kind in kinds) + " > seen"})

    assert done.code == 0
    seen = project.ramet("diff", "look").out
    shared = [kind for kind in kinds if os.readlink(f"/proc/self/ns/{kind}") in seen]
    assert shared == ["cgroup"]
    assert all(f"+{kind}:[" in seen for kind in kinds)
