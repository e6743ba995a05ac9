"""The key `paths`: what its patterns match, and how they are read."""

import pytest

from ramet.supervisor.errors import BadInput
from ramet.supervisor.taskfiles.paths import allows
from ramet.supervisor.taskfiles.taskfile import read_task_file
from ramet.supervisor.taskfiles.workflow import expand


def read(folder, text, name="tasks.toml"):
    (folder / name).write_text(text)
    return [spec.paths for spec in expand(read_task_file(folder / name, (folder,)).tasks, list)]


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("src/api", "src/api/v1/.env", "src/api2/a.py"),
        ("./src/", "src/a.py", "lib/src/a.py"),
        ("src/**", "src/.hidden/a", "a"),
        ("src/*.py", "src/a.py", "src/deep/a.py"),
        ("src/**/*.py", "src/deep/a.py", "src/a.txt"),
        ("*.md", "docs/deep/a.md", "a.mdx"),
        ("/README.md", "README.md", "docs/README.md"),
    ],
)
def test_what_a_pattern_matches(pattern, inside, outside):
    assert allows([pattern], inside)
    assert not allows([pattern], outside)


def test_an_item_is_a_name_and_never_a_pattern(tmp_path):
    (paths,) = read(tmp_path, '[[task]]\nprompt = "x"\nfor_each = ["app/[id]/"]\npaths = ["{item}/**"]')
    assert allows(paths, "app/[id]/page.tsx")
    assert not allows(paths, "app/i/page.tsx")


def test_a_group_may_change_the_files_of_all_its_rows(tmp_path):
    (tmp_path / "rows.csv").write_text("rule,file\nE1,a.py\nE1,b.py\nE2,c.py\n")
    text = '[[task]]\nprompt = "x"\nfor_each = { file = "rows.csv" }\ngroup_by = "rule"\npaths = "{item.file}"'
    assert read(tmp_path, text) == [("a.py", "b.py"), ("c.py",)]


def test_a_cell_holds_several_patterns(tmp_path):
    assert read(tmp_path, 'prompt,paths\nx,"src/, *.md"\ny,\n', "tasks.csv") == [("src/", "*.md"), ()]


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ("paths = []", "is empty"),
        ('paths = [" "]', "is blank"),
        ('paths = ["../a"]', "leads out of the repository"),
        ("paths = ['src\\a']", "has a backslash"),
        ('paths = ["!tests"]', "no pattern can leave files out"),
        ('paths = ["*.{js,ts}"]', "has alternatives"),
        ('paths = ["{item}"]', 'has no "for_each"'),
        ('paths = ["{item.file}/"]\nfor_each = { file = "rows.csv" }', "has no value"),
    ],
)
def test_a_pattern_that_cannot_work_is_refused(tmp_path, keys, error):
    (tmp_path / "rows.csv").write_text("rule,file\nE1,\n")
    with pytest.raises(BadInput, match=error):
        read(tmp_path, f'[[task]]\nprompt = "x"\n{keys}')
