import pytest

from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions.skills.frontmatter import MAX_CHARACTERS, read_body, read_fields

TEXT = "---\nDescription: Use when: a caf\xe9 needs it\n---\nFirst \u201cline\u201d.\nSecond.\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "SKILL.md"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_skill_reads_the_same_however_it_was_saved(path, encoding, line_end):
    path.write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert read_fields(path) == {"description": "Use when: a caf\xe9 needs it"}
    assert read_body(path) == "First \u201cline\u201d.\nSecond."


def test_one_stray_byte_does_not_change_how_the_rest_is_read(path):
    path.write_bytes(TEXT.encode() + b"\x81")
    assert read_body(path) == "First \u201cline\u201d.\nSecond.\n\ufffd"


def test_a_skill_with_too_long_a_body_is_listed_and_not_loaded(path):
    path.write_bytes(TEXT.encode() + b"x" * MAX_CHARACTERS)
    assert "description" in read_fields(path)
    with pytest.raises(BadInput, match="over the limit of 256,000 characters"):
        read_body(path)


@pytest.mark.parametrize(
    ("data", "error"),
    [(b"", "has no front matter"), (b"# Title\n---\n", "has no front matter"), (b"---\nname: a\n", "is not closed")],
)
def test_missing_front_matter_is_named(path, data, error):
    path.write_bytes(data)
    with pytest.raises(BadInput, match=error):
        read_fields(path)
