import codecs
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ramet.worker.edit import replace_once
from ramet.worker.textfile import ToolError
from ramet.worker.tools import edit_file, read_file, write_file


@pytest.fixture
def file(tmp_path):
    return tmp_path / "é.txt"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\r\nold\r\nz\r\n", b"a\r\nn\xc3\xa9w\r\nline\r\nz\r\n"),
        (b"a\nold\r\nz\n", b"a\nn\xc3\xa9w\r\nline\r\nz\n"),
        (b"a\r\nold", b"a\r\nn\xc3\xa9w\r\nline"),
        (codecs.BOM_UTF8 + b"old\n", codecs.BOM_UTF8 + b"n\xc3\xa9w\nline\n"),
        (b"caf\xe9 \x80 \x81\nold\n", b"caf\xe9 \x80 \x81\nn\xe9w\nline\n"),
        (b"\xc3\xa9 \xff\x0c\nold\rz", b"\xc3\xa9 \xff\x0c\nn\xc3\xa9w\nline\rz"),
        ("a\r\nold\r\n".encode("utf-16"), "a\r\nnéw\r\nline\r\n".encode("utf-16")),
    ],
    ids=["crlf", "mixed", "no-final-newline", "bom", "windows-1252", "damaged-utf-8", "utf-16"],
)
def test_an_edit_keeps_every_other_byte(file, before, after):
    file.write_bytes(before)
    edit_file(str(file), "old", "néw\nline")
    assert file.read_bytes() == after


@given(st.lists(st.sampled_from(["\n", "\r\n"]), min_size=1, max_size=8), st.data())
def test_quoted_lines_keep_their_own_endings(endings, data):
    lines = [f"line {number}." for number in range(len(endings))]
    changed = data.draw(st.sampled_from(lines))
    text = "".join(line + ending for line, ending in zip(lines, endings, strict=True))
    old = "\n".join(lines) + data.draw(st.sampled_from(["", "\n"]))
    assert replace_once(text, old, old.replace(changed, "new"))[0] == text.replace(changed, "new")


def test_explicit_carriage_returns_are_taken_literally():
    assert replace_once("a\r\nb\r\n", "a\r\n", "a\n")[0] == "a\nb\r\n"


def test_mode_and_symlink_stay(file, tmp_path):
    file.write_text("old")
    file.chmod(0o751)
    link = tmp_path / "link"
    link.symlink_to(file.name)
    edit_file(str(link), "old", "new")
    write_file(str(link), "newer")
    assert link.is_symlink()
    assert file.read_text() == "newer"
    assert file.stat().st_mode & 0o777 == 0o751
    assert len(os.listdir(tmp_path)) == 2


def test_a_rewrite_keeps_the_files_conventions(file):
    file.write_bytes(codecs.BOM_UTF8 + b"a\r\nb\nc\r\n")
    write_file(str(file), "a\nb\nc\nd\n")
    assert file.read_bytes() == codecs.BOM_UTF8 + b"a\r\nb\nc\r\nd\r\n"


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        (
            "def area(w, h):\n  return w * h",
            "x",
            "differs only in white space:\n3\tdef area(w, h):\n4\t    return w * h",
        ),
        ("return w + h", "x", "nearest match:\n4\t    return w * h"),
        ("QQQQQQQQ", "x", "Nothing in the file is close"),
        ("w", "x", "more than once, at lines 3, 4"),
        ("", "x", "`old` is empty"),
        ("area", "area", "the same"),
        ("area", "面积", "cp1252, has no '面'"),
    ],
)
def test_a_failed_edit_says_why_and_changes_nothing(file, old, new, why):
    before = b"# caf\xe9\n\ndef area(w, h):\n    return w * h\n"
    file.write_bytes(before)
    with pytest.raises(ToolError) as failure:
        edit_file(str(file), old, new)
    assert why in str(failure.value)
    assert file.read_bytes() == before


def test_reading_goes_in_numbered_parts(file):
    file.write_bytes(b"a\r\nb\r\nc")
    assert read_file(str(file), 1, 2) == "1\ta\n2\tb\n[3 lines in all; continue with offset=3]"
    assert read_file(str(file), 3, 2) == "3\tc"
    file.write_text("x" * 1_000_000 + "\nnext\n")
    assert len(read_file(str(file), 1, 10)) < 40_000


def test_what_is_not_text_is_refused(file, tmp_path):
    file.write_bytes(b"\x00\x01")
    os.mkfifo(tmp_path / "fifo")
    for path, why in [(file, "binary"), (tmp_path, "directory"), (tmp_path / "fifo", "not a regular file")]:
        with pytest.raises(ToolError, match=why):
            read_file(str(path), 1, 1)
