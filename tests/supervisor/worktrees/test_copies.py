"""A used copy of a folder, once restored, is held to what a new copy would be."""

import os
import random
import stat
import subprocess
import time

import pytest

from ramet.supervisor.worktrees.copies import FolderCopy

PATHS = ["a", "a/x", "a/d", "a/d/x", "b", "b/x", "b/d", "f", "link", "new"]
STEPS = [
    "printf 9 > {0}",
    "touch -r {0} ../time; printf 9 > {0}; touch -r ../time {0}",
    "rm -rf {0}",
    "rm -rf {0}; mkdir {0}",
    "rm -rf {0}; ln -s {outside} {0}",
    "mv {0} ../held; mv {1} {0}; mv ../held {1}; rm -rf ../held",
    "ln -f {0} {1}",
    "chmod 0 {0}",
    "mkfifo {0}-pipe",
]


def listing(folder):
    rows = {}
    for path in [folder, *folder.rglob("*")]:
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            rows[path.relative_to(folder)] = os.readlink(path)
        else:
            content = path.read_bytes() if stat.S_ISREG(status.st_mode) else None
            rows[path.relative_to(folder)] = (status.st_mode, status.st_mtime_ns, content)
    return rows


@pytest.fixture
def source(tmp_path):
    """Its files have the same size and time, as many in a `node_modules` do."""
    folder = tmp_path / "source"
    for number, name in enumerate(["a/x", "a/d/x", "b/x", "b/d/x", "f"]):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(str(number))
        os.utime(folder / name, ns=(1, 499_162_500_000_000_001))
    (folder / "link").symlink_to("a")
    return folder


def later_time(folder):
    """A change time that is later than that of anything written so far."""
    clock = folder / "clock"
    clock.touch()
    start = clock.stat().st_ctime_ns
    while clock.stat().st_ctime_ns == start:
        time.sleep(0.001)
        clock.touch()
    return clock.stat().st_ctime_ns


def test_random_damage_is_undone(source, tmp_path):
    target, stamps, outside = tmp_path / "copy", tmp_path / "stamps", tmp_path / "outside"
    outside.mkdir()
    FolderCopy(source, target, stamps, lambda _: False).make()
    for seed in range(40):
        assert listing(target) == listing(source), seed
        used_since = later_time(tmp_path)
        chance = random.Random(seed)
        steps = [chance.choice(STEPS).format(*chance.sample(PATHS, 2), outside=outside) for _ in range(4)]
        subprocess.run(["sh", "-c", "\n".join(steps)], cwd=target, capture_output=True)
        outside.chmod(0o755)
        left_outside = listing(outside)
        FolderCopy(source, target, stamps, lambda _: False).restore(stamps, used_since)
        assert listing(outside) == left_outside, steps


def test_only_what_changed_on_either_side_is_copied_again(source, tmp_path):
    target, stamps = tmp_path / "copy", tmp_path / "stamps"
    FolderCopy(source, target, stamps, lambda _: False).make()
    used_since = later_time(tmp_path)
    (target / "a/x").write_text("child")
    (source / "b/x").write_text("user")
    copied = []
    FolderCopy(source, target, stamps, copied.append).restore(stamps, used_since)
    assert sorted(copied) == [f"{target}/a/x", f"{target}/b/x"]
    assert listing(target) == listing(source)
