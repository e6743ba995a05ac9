import pytest

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.taskfile import read_task_file

SAMPLE = (
    'check = "make"\n\n[[task]]\nid = "é"\ncommand = """\none\ntwo"""\ntimeout = "10m"\n\n[[task]]\nprompt = '
    '"Add it."\n'
)


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "tasks.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_task_file(tmp_path / "tasks.toml")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_it_reads_as_editors_save_it(read, encoding, newline):
    contents = read(SAMPLE.replace("\n", newline).encode(encoding))
    assert contents.settings == {"check": "make"}
    assert [(task.id[:7], task.objective, task.timeout) for task in contents.tasks] == [
        ("é", "one\ntwo", 600),
        ("add-it-", "Add it.", None),
    ]


def test_default_ids_come_from_the_content_and_are_unique(read):
    one, two = '[[task]]\ncommand = "make a"\n', '[[task]]\ncommand = "make a b c"\n'
    first, second, again = (task.id for task in read(one + two + one).tasks)
    assert [task.id for task in read(two + one).tasks] == [second, first]
    assert again == f"{first}-2"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "found no [[task]] tables"),
        ("[task]\ncommand = 'x'", "found no [[task]] tables"),
        ("[[task]]\ncommand = x", "line 2"),
        ('[[task]]\ncommand = "C:\\dir"', "single quotes"),
        ("[[task]]\ncommand = \u201cx\u201d", "typographic quotes"),
        (b"[[task]]\ncommand = 'caf\xe9'", "line 2 is not valid UTF-8"),
        ("[[task]]\nid = 'a'", 'task "a" has neither'),
        ("[[task]]\ncommand = 'x'\nprompt = 'y'", "task 1 has both"),
        ("[[task]]\nprompt = ' '", '"prompt" must be some text'),
        ("[[task]]\ncommand = ['x']", '"command" must be a command'),
        ("[[task]]\ncommand = 'x'\ntimeout = 'soon'", '"timeout" must be a duration'),
        ("[[task]]\ncommand = 'x'\nmodel = 'm'", "would have no effect"),
        ("[[task]]\ncommand = 'x'\njobs = 2", "Move it above the first [[task]]"),
        ("[[task]]\nPrompt = 'x'", 'Did you mean "prompt"?'),
        ("chek = 'x'\n[[task]]\nprompt = 'x'", 'Did you mean "check"?'),
        ('[[task]]\nid = "a\\nb"\ncommand = "x"', '"id" must be one line'),
        ("[[task]]\nid = 'a'\ncommand = 'x'\n" * 2, "another task has this id"),
    ],
)
def test_a_mistake_is_named_with_its_fix(read, content, message):
    with pytest.raises(BadInput) as refusal:
        read(content)
    assert "tasks.toml: " in str(refusal.value)
    assert message in str(refusal.value)
