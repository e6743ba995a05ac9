"""Task files and data files that are not TOML."""

import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ramet.supervisor.errors import BadInput
from ramet.supervisor.taskfiles import rows
from ramet.supervisor.taskfiles.items import in_command
from ramet.supervisor.taskfiles.taskfile import read_task_file
from ramet.supervisor.taskfiles.workflow import expand

TASKS = [
    {"id": "a", "prompt": "Fix é, then;\nrest", "timeout": "10m"},
    {"id": "b", "command": "make", "needs": ["a"], "read_only": True},
]
TABLE = 'id,prompt,command,timeout,needs,read_only\na,"Fix é, then;\nrest",,10m,,\nb,,make,,a,TRUE\n'
FINDINGS = [
    {"file": "a.py", "code": "F401", "at": {"row": 1}, "fix": None},
    {"file": "b c.py", "code": "E711", "at": {"row": 2}, "fix": {"text": "is"}},
    {"file": "a.py", "code": "E711", "at": {"row": 3}, "fix": None},
]


@pytest.fixture
def read(tmp_path):
    def read(name, content, **data):
        files = {key.replace("_", "."): text for key, text in data.items()}
        files[name] = content
        for file, text in files.items():
            (tmp_path / file).write_bytes(text if isinstance(text, bytes) else text.encode())
        return expand(read_task_file(tmp_path / name, (tmp_path,)).tasks, list, root=tmp_path)

    return read


def each(file="rows.json", **keys):
    return f'[[task]]\nfor_each = {{ file = "{file}" }}\n' + "".join(
        f"{key} = {json.dumps(one)}\n" for key, one in keys.items()
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", json.dumps(TASKS, indent=1)),
        ("t.json", json.dumps({"check": "x", "tasks": [task | {"model": None} for task in TASKS]})),
        ("t.jsonl", "\n\n".join(map(json.dumps, TASKS))),
        ("t.jsonl", "\n".join(json.dumps(task, indent=2) for task in TASKS)),
        ("t", json.dumps(TASKS)),
        ("t.csv", TABLE),
        (
            "t.CSV",
            "Nightly jobs, December\n,,,\n"
            + TABLE.replace("id,prompt", " ID, Prompt").replace("read_only", "Read Only"),
        ),
        ("t.csv", "sep=;\n" + TABLE.replace(",", ";").replace("é;", "é,") + ";;;;;\n"),
        ("t.csv", TABLE.replace(",", "\t").replace("é\t", "é,")),
        ("t.csv", TABLE.replace(",", "|").replace("é|", "é,")),
    ],
)
def test_every_form_gives_the_same_tasks(read, name, text, encoding):
    tasks = read(name, text.replace("\n", "\r\n").encode(encoding))
    assert [(task.id, task.objective, task.timeout, task.needs, task.read_only) for task in tasks] == [
        ("a", "Fix é, then;\nrest", 600, (), False),
        ("b", "make", None, ("a",), True),
    ]


@pytest.mark.parametrize(
    "text", ["Fix a, b\n\n  #12 is wrong\n", "# Tonight\n- Fix a, b\n- #12 is wrong", '["Fix a, b", "#12 is wrong"]']
)
def test_a_plain_list_has_a_prompt_on_each_line(read, text):
    assert [task.prompt for task in read("t.txt", text)] == ["Fix a, b", "#12 is wrong"]


@pytest.mark.parametrize(
    ("name", "text", "line", "message"),
    [
        ("t.toml", '[[task]]\ncommand = "x"\n\n[[task]]\nid = "b"\npromt = "y"', 6, 'Did you mean "prompt"?'),
        ("t.toml", '\nchek = "x"\n[[task]]\ncommand = "x"', 2, 'Did you mean "check"?'),
        ("t.toml", '[[task]]\ncommand = "x"\nfor_each = { fiel = "a" }', 3, 'Did you mean "file"?'),
        ("t.toml", '[[task]]\ncommand = "x"\njobs = 2', 3, "a setting of the whole file"),
        ("t.toml", '[[task]]\ncommand = "x"\ngroup_by = "a"', 3, "groups the rows of a file"),
        ("t.toml", '[[task]]\nprompt = "x"\noutput_schema = "{"', 3, "not valid JSON"),
        ("t.toml", '[[hooks]]\non = "child_end"\ncommand = 7\n[[task]]\ncommand = "x"', 3, "must be a command"),
        ("t.json", '{"task": [\n{"prompt": "x"},\n{"id": "b",\n"promt": "y"}]}', 4, 'Did you mean "prompt"?'),
        ("t.json", '[\n{"prompt": "x"}\n{"prompt": "y"}]', 3, "a comma"),
        ("t.json", '[\n{"prompt": "x", "prompt": "y"}]', 2, "given twice"),
        ("t.json", "[" * 100_000, 1, "nested more than 64"),
        ("t.jsonl", '{"prompt": "x"}\n\n{"prompt": "y", "timeout": "soon"}', 3, "must be a duration"),
        ("t.jsonl", '{"prompt": "x"}\n{"prompt": ', 2, "not valid JSON"),
        ("t.jsonl", '{"prompt": "x"}\n7', 2, "a task must be"),
        ("t.csv", "id,promt\na,x", 2, 'Did you mean "prompt"?'),
        ("t.csv", 'prompt\n"two\nlines"\nFix a, b', 4, 'Put "quotes" around'),
        ("t.csv", 'prompt,id\nx,a\n"open,b\ny,c', 3, "not valid CSV"),
        ("t.csv", "prompt,Prompt\nx,y", 1, "two columns"),
        ("t.json", '[{"prompt": "x", "output_schema": {"type": "strnig"}}]', 1, "not a valid JSON Schema"),
        ("t.json", '[{"prompt": "x", "output_schema": {"$ref": "other.json"}}]', 1, "only what is inside"),
    ],
)
def test_a_mistake_is_reported_with_its_file_and_line(read, tmp_path, name, text, line, message):
    with pytest.raises(BadInput) as refusal:
        read(name, text)
    assert str(refusal.value).startswith(f"line {line} of {tmp_path / name}: ")
    assert message in str(refusal.value)


def test_toml_is_read_whatever_its_name_and_other_formats_are_not_taken_for_prompts(read):
    assert read("t.txt", '[[task]]\ncommand = "x"')[0].command == "x"
    for name, text in (("t.txt", '[task]\nprompt = "x"'), ("t.yaml", "tasks:\n  - prompt: x")):
        with pytest.raises(BadInput):
            read(name, text)


def test_rows_fill_fields_and_keep_their_ids_when_others_come_and_go(read):
    file = each(prompt="Fix {item.code} at {item.File}:{item.at.row}{item.fix.text}")
    tasks = read("t.toml", file, rows_json=json.dumps(FINDINGS))
    assert [task.prompt for task in tasks] == ["Fix F401 at a.py:1", "Fix E711 at b c.py:2is", "Fix E711 at a.py:3"]
    assert [task.item for task in tasks] == FINDINGS
    next_night = read("t.toml", file, rows_json="\n".join(map(json.dumps, FINDINGS[:0:-1])))
    assert [task.id for task in next_night] == [tasks[2].id, tasks[1].id]
    with pytest.raises(BadInput, match=r'line 1 of .*rows.json: the row has no field "cod". Did you mean "code"'):
        read("t.toml", each(prompt="{item.cod}"))


def test_group_by_makes_one_task_for_each_value_with_paths_made_relative(read, tmp_path):
    table = "Report\n\nFile;Code\n" + "".join(f"{tmp_path}/{row['file']};{row['code']}\n" for row in FINDINGS)
    first, second = read(
        "t.toml", each("rows.csv", id="lint", group_by="file", prompt="Fix {item}: {item.code}"), rows_csv=table
    )
    assert first.id == "lint:a.py"
    assert second.id == "lint:b c.py"
    assert len(first.item) == 2
    assert first.prompt.startswith('Fix a.py: F401\nE711\n\nIts rows:\n[\n{"File": "a.py", "Code": "F401"},')


@pytest.mark.parametrize(
    ("name", "text"), [("rows.json", "[]"), ("rows.json", ""), ("rows.csv", "file\n"), ("rows.jsonl", "\n")]
)
def test_no_rows_make_no_tasks(read, name, text):
    assert read("t.toml", each(name, command="ls {item.file}"), **{name.replace(".", "_"): text}) == []


def test_a_task_file_cannot_pass_on_credentials(read, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".netrc").write_text("secret")
    with pytest.raises(BadInput, match="holds credentials"):
        read("t.toml", each("~/.netrc", prompt="{item}"))


@pytest.mark.slow
def test_a_hundred_thousand_tasks_are_made_and_more_than_the_limit_are_refused(read):
    assert (
        len({task.id for task in read("t.toml", each("rows.txt", command="ls {item}"), rows_txt="same\n" * 100_000)})
        == 100_000
    )
    with pytest.raises(BadInput, match="more than 250,000 rows"):
        read("t.txt", "x\n" * (rows.MAX_ROWS + 1))
    with pytest.raises(BadInput, match="more than 250,000 tasks"):
        read("t.toml", each("rows.txt", command="ls {item}") * 3)


@settings(max_examples=40)
@given(st.lists(st.sampled_from([*"'\"`$;\\\n *é%", "$(echo x)", "{item.b}"]), max_size=5).map("".join))
def test_fields_stay_text(value):
    fields = {"item.a": value, "item.b": f"<{value}"}
    command = in_command("printf '%s|' {item.a} \"{item.b}\" '{item.a}'", fields.__getitem__, "here")
    assert subprocess.check_output(["bash", "-c", command], text=True) == f"{value}|<{value}|{value}|"


@pytest.mark.parametrize(
    "line", ["[[ {item} -gt 3 ]]", '[[ a && "{item}" -eq 1 ]]', "let x={item}", "(( {item} ))", "declare -i x={item}"]
)
def test_a_value_is_refused_where_bash_would_evaluate_it(line):
    with pytest.raises(BadInput, match="cannot be kept as text"):
        in_command(line, "a[$(touch ran)]", "here")
    assert in_command("[[ -f {item} && 1 -eq 1 ]]", "a b", "here")


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("ls {item.file}", "error: no such linter", "must be a header"),
        ("ls {item.code}", "file,code\na,1\nTotal: 1", "1 of the header's 2 cells"),
    ],
)
def test_no_row_is_lost_or_made_up_silently(read, command, text, message):
    with pytest.raises(BadInput, match=message):
        read("t.toml", each("rows.csv", command=command), rows_csv=text)


def test_a_checklist_leaves_out_what_is_ticked(read):
    assert [task.prompt for task in read("t.md", "- [x] Old\n- [ ] New,\n  in two lines")] == ["New,\n  in two lines"]


def test_a_single_column_may_hold_a_separator(read):
    tasks = read("t.toml", each("rows.csv", prompt="{item}"), rows_csv="path\nsrc/a, b.py\nsrc/c.py")
    assert [task.prompt for task in tasks] == ["src/a, b.py", "src/c.py"]


@pytest.mark.parametrize("text", ["src/a.py\nsrc/b.py", "a.py", "101\n102", "pkg.mod,slow\npkg.other,fast"])
def test_a_table_without_a_header_does_not_lose_its_first_row(read, text):
    with pytest.raises(BadInput, match=r"line 1 of .*rows.csv: .* looks like a value"):
        read("t.toml", each("rows.csv", prompt="Fix {item}"), rows_csv=text)
