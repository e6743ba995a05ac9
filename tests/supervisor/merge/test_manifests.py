"""Neighbouring changes in a manifest are both kept, and anything doubtful stays a conflict."""

import json
import random

import pytest

from ramet.supervisor.merge.manifests import is_manifest, merge_by_line


def package(dependencies):
    return json.dumps({"name": "app", "dependencies": dependencies}, indent=2).encode() + b"\n"


@pytest.mark.parametrize("seed", range(30))
def test_upgrades_of_different_packages_are_all_kept(seed):
    chance = random.Random(seed)
    base = {f"p{number}": "1" for number in range(chance.randint(2, 12))}
    sides = {name: chance.choice(["first", "second", "both", "neither"]) for name in base}

    def upgraded(*who):
        return package({name: "2" if sides[name] in who else "1" for name in base})

    merged = merge_by_line("package.json", package(base), upgraded("first", "both"), upgraded("second", "both"))
    assert merged == upgraded("first", "second", "both")


def test_two_versions_of_one_package_conflict():
    versions = [package({"a": version, "b": "1"}) for version in "123"]
    assert merge_by_line("package.json", *versions) is None


def test_an_upgrade_conflicts_with_the_removal_of_its_package():
    assert merge_by_line("requirements.txt", b"a==1\nb==1\n", b"a==2\nb==1\n", b"b==1\n") is None


def test_two_new_packages_at_one_place_are_kept_in_order():
    assert merge_by_line("requirements.txt", b"a\nz\n", b"a\nb\nz\n", b"a\nc\nz\n") == b"a\nb\nc\nz\n"


def test_one_package_that_both_sides_add_in_two_versions_conflicts():
    first, second = (package({"a": "1", "b": version, "z": "1"}) for version in "12")
    assert merge_by_line("package.json", package({"a": "1", "z": "1"}), first, second) is None
    assert merge_by_line("Cargo.toml", b"[x]\n", b'[x]\nb = "1"\n', b'[x]\nb = "2"\n') is None


def test_lines_without_an_ending_are_not_run_together():
    assert merge_by_line("requirements.txt", b"a\n", b"a\nb", b"a\nc") is None


def test_line_endings_and_a_byte_order_mark_are_kept():
    def saved(a, b):
        return f'\ufeff[x]\r\na = "{a}"\r\nb = "{b}"\r\n'.encode()

    assert merge_by_line("Cargo.toml", saved(1, 1), saved(2, 1), saved(1, 2)) == saved(2, 2)


def test_only_manifests_are_merged_in_this_way():
    assert is_manifest("web/package.json")
    assert is_manifest("requirements/dev.txt")
    assert not is_manifest("package-lock.json")
    assert not is_manifest("src/requirements.py")
