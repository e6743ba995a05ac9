import os
import random
import threading
import tomllib

import pytest
import tomli_w

from ramet.supervisor.errors import BadInput
from ramet.supervisor.extensions.skills.library import Library
from ramet.supervisor.settings import trust
from ramet.supervisor.settings.tomlfile import parse_toml, read_toml
from ramet.supervisor.taskfiles.taskfile import read_task_file

LONG = ".".join(["a"] * 200)


@pytest.mark.parametrize(
    "text",
    [
        f"{LONG} = 1",
        f"[{LONG}]",
        f"[[{LONG}]]",
        f"x = {{ {LONG} = 1 }}",
        " . ".join(['"a#\\""', "'b'"] * 100) + " = 1",
        f'x = """a""""\ny = \'\\\' # "\n{LONG} = 1',
    ],
    ids=range(6),
)
def test_a_long_dotted_key_is_refused(text, tmp_path):
    with pytest.raises(BadInput, match="nested more than 64 deep"):
        parse_toml(text, tmp_path)


def test_many_fairly_long_keys_and_a_huge_number_are_refused(tmp_path):
    with pytest.raises(BadInput, match="too many keys"):
        parse_toml("".join(f"k{number}.{LONG[:119]} = 1\n" for number in range(1200)), tmp_path)
    with pytest.raises(BadInput, match="too many digits"):
        parse_toml("a = " + "1" * 5000, tmp_path)


def test_dots_in_text_are_no_key_and_text_hides_no_key(tmp_path):
    rng = random.Random(1)
    pieces = ['"', "'", '"""', "'''", "\\", "\n", "#", " = ", LONG]
    for _ in range(200):
        document = {name: "".join(rng.choices(pieces, k=6)) for name in "xy"}
        text = tomli_w.dumps(document, multiline_strings=True) + f"# {LONG}\nz = '''\n{LONG}'''''\n"
        assert parse_toml(text, tmp_path) == tomllib.loads(text)
        with pytest.raises(BadInput, match="nested"):
            parse_toml(f"{text}{LONG} = 1", tmp_path)


def test_a_task_file_may_be_a_pipe(tmp_path):
    pipe = tmp_path / "tasks.toml"
    os.mkfifo(pipe)
    writer = threading.Thread(target=pipe.write_text, args=["[[task]]\ncommand = 'true'\n" * 3000])
    writer.start()
    assert len(read_task_file(pipe).tasks) == 3000
    writer.join()


@pytest.mark.slow
def test_a_pipe_is_not_awaited_for_ever(tmp_path):
    pipe = tmp_path / "pipe.toml"
    os.mkfifo(pipe)
    with pytest.raises(BadInput, match="nothing writes"):
        read_task_file(pipe)
    with open(pipe, "r+b", buffering=0) as writer:
        writer.write(b"a = 1")
        with pytest.raises(BadInput, match="did not end in 2 s"):
            read_toml(pipe)


def test_settings_that_never_end_are_refused(tmp_path):
    (tmp_path / "config.toml").symlink_to("/dev/zero")
    with pytest.raises(BadInput, match="limit of 4 MiB"):
        read_toml(tmp_path / "config.toml")


@pytest.mark.slow
def test_a_huge_script_is_not_read_whole(tmp_path):
    with (tmp_path / "hook").open("wb") as script:
        script.truncate(129 << 20)
    assert "limit of 128 MiB" in trust.changed_script(tmp_path, {"hook": "0"})


def test_a_skill_has_bounds_on_its_front_matter_and_its_depth(tmp_path):
    for name, description in (("wordy", "word " * 7000), ("deep", "Deep")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "SKILL.md").write_text(f"---\ndescription: {description}\n---\nBody")
    tmp_path.joinpath("deep", *"d" * 70).mkdir(parents=True)
    library = Library()
    library.add(tmp_path.iterdir(), "user")
    with pytest.raises(BadInput, match="32,000 characters"):
        library.find("wordy")
    with pytest.raises(BadInput, match="64 levels"):
        library.find("deep").load()
