from ramet.supervisor.files import appending, as_file, replace_file


def test_replacing_a_file_leaves_an_open_reader_with_the_old_content(tmp_path):
    path = tmp_path / "new folder" / "file"
    replace_file(path, b"old")
    with path.open("rb") as reader:
        replace_file(path, b"new")
        assert reader.read() == b"old"
    assert path.read_bytes() == b"new"
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]


def test_appending_keeps_what_is_there_and_creates_a_private_file(tmp_path):
    path = tmp_path / "file"
    for text in ("a", "b"):
        with appending(path) as file:
            file.write(text)
    assert path.read_text() == "ab"
    assert path.stat().st_mode & 0o777 == 0o600


def test_data_as_a_file_is_read_from_its_start():
    with as_file(b"data") as file:
        assert file.read() == b"data"
