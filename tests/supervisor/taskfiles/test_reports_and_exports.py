"""SARIF, JUnit, and the exports of issue trackers and spreadsheets, as rows."""

import json
import subprocess
import sys

import pytest

from ramet.supervisor.errors import BadInput
from ramet.supervisor.taskfiles.taskfile import read_task_file
from ramet.supervisor.taskfiles.workflow import expand_with_groups
from ramet.supervisor.taskfiles.written import parse_task

FINDING = "{item.ruleId}|{item.file}|{item.line}|{item.message}"
JIRA = """Summary,Issue key,Component/s,Labels,Labels,Comment,Comment
Crash,AB-1,api,bug,easy,"02/Jan/26 9:00 AM;ann;It fails,
twice",
Typo,AB-2,cli,docs,,,
"""


@pytest.fixture
def expand(tmp_path):
    def expand(name, text, prompt="{item}", files=(), **keys):
        if text is not None:
            (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        task = parse_task({"id": "t", "for_each": {"file": name}, "prompt": prompt, **keys}, "t.toml", (tmp_path,))
        return expand_with_groups([task], lambda: files, root=tmp_path)

    return expand


def prompts(expansion):
    return [spec.prompt for spec in expansion.specs]


def ids(expansion):
    return [spec.id for spec in expansion.specs]


def result(uri="a.py", line=1, text="Bad", base=None, **more):
    place = {"artifactLocation": {"uri": uri, "uriBaseId": base}, "region": {"startLine": line}}
    return {"ruleId": "R1", "message": {"text": text}, "locations": [{"physicalLocation": place}], **more}


def log(*results, **run):
    return {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": list(results), **run}]}


@pytest.mark.parametrize("name", ["r.sarif", "r.sarif.json", "r"])
def test_each_result_of_each_run_is_a_row(expand, name):
    document = log(result(text="Use {0} or {{}}"))
    document["runs"] += log(result("b.py", "7", properties={"tags": ["x"]}), {"message": {"text": "Nowhere"}})["runs"]
    assert prompts(expand(name, document, FINDING)) == ["R1|a.py|1|Use {0} or {{}}", "R1|b.py|7|Bad", "|||Nowhere"]
    own_names = expand(name, document, "{item.message.text} {item.properties.tags.0} {item.level}")
    assert prompts(own_names)[1:] == ["Bad x warning", "Nowhere  warning"]
    assert ids(expand(name, document, group_by="file")) == ["t:a.py", "t:b.py", "t:(no file)"]


@pytest.mark.parametrize(
    ("uri", "base", "file"),
    [
        ("file://ROOT/src/a%20%C3%A9.py", None, "src/a é.py"),
        ("file:ROOT/src/a.py", "SRC", "src/a.py"),
        ("file://localhostROOT/src/a.py", None, "src/a.py"),
        ("./src/a.py", "%UNKNOWN%", "src/a.py"),
        ("a.py", "SRC", "src/a.py"),
        ("a.py", "OTHER_SRC", "src/a.py"),
        ("a.py", "LOOP", "x/a.py"),
        ("gone.py", "OTHER", "/build/gone.py"),
        ("https://example.com/a%20b", None, "https://example.com/a%20b"),
    ],
)
def test_a_file_is_named_from_the_root(expand, tmp_path, uri, base, file):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.py").touch()
    bases = {
        "TOP": {"uri": f"{tmp_path.as_uri()}/"},
        "SRC": {"uri": "src/", "uriBaseId": "TOP"},
        "OTHER": {"uri": "file:///build/"},
        "OTHER_SRC": {"uri": "src/", "uriBaseId": "OTHER"},
        "LOOP": {"uri": "x/", "uriBaseId": "LOOP"},
    }
    expansion = expand("r.sarif", log(result(uri.replace("ROOT", str(tmp_path)), base=base), originalUriBaseIds=bases))
    (spec,) = expansion.specs
    assert spec.item["file"] == file
    assert str(tmp_path) not in spec.prompt
    assert any("outside this repository" in notice for notice in expansion.notices) == file.startswith(("/", "https"))


def test_rules_messages_and_files_are_looked_up(expand):
    rule = {"id": "X1", "messageStrings": {"m": {"text": "{1} in {{{0}}}"}}, "defaultConfiguration": {"level": "note"}}
    tool = {
        "driver": {"name": "lint", "rules": [{"id": "D0"}, rule], "globalMessageStrings": {"g": {"text": "Global"}}},
        "extensions": [{"rules": [{"id": "E0", "shortDescription": {"text": "Described"}}]}],
    }
    by_index = [{"physicalLocation": {"artifactLocation": {"index": 0}}}]
    document = log(
        {"ruleIndex": 1, "message": {"id": "m", "arguments": ["a", "b"]}, "locations": by_index},
        {"ruleId": "X1/sub", "message": {"id": "g"}},
        {"rule": {"index": 0, "toolComponent": {"index": 0}}, "kind": "review"},
        tool=tool,
        artifacts=[{"location": {"uri": "c.py"}}],
    )
    assert prompts(expand("r.sarif", document, FINDING + "|{item.level}")) == [
        "X1|c.py||b in {a}|note",
        "X1/sub|||Global|note",
        "E0|||Described|none",
    ]


def test_what_is_suppressed_or_no_problem_makes_no_task(expand):
    document = log(
        result(line=1, suppressions=[]),
        result(line=2, suppressions=[{"kind": "inSource"}]),
        result(line=3, suppressions=[{"status": "accepted"}, {"status": "rejected"}]),
        result(line=4, suppressions=[{"status": "underReview"}]),
        result(line=5, kind="pass"),
        result(line=6, kind="open"),
        result(line=7, baselineState="absent"),
    )
    expansion = expand("r.sarif", document, "{item.line}")
    assert prompts(expansion) == ["1", "3", "4", "6"]
    assert "3 results with no task" in expansion.notices[0]


def test_a_result_keeps_its_id_when_its_code_moves_and_its_twin_is_mended(expand, tmp_path):
    (tmp_path / "a.py").write_text("first()\nsecond()\n")
    tonight = expand("r.sarif", log(result(line=1, text="See line 1"), result(line=2, text="See line 2")), FINDING)
    (tmp_path / "a.py").write_text("\n\nif x:\n    second()\n")
    tomorrow = expand("r.sarif", log(result(line=4, text="See line 4")), "Fix {item}")
    assert ids(tomorrow) == ids(tonight)[1:]
    assert ids(tomorrow)[0].startswith("t:R1-a.py-")


def test_a_tool_that_failed_is_not_taken_for_a_clean_run(expand):
    said = [{"level": "error", "message": {"text": "No config"}}]
    failed = [{"executionSuccessful": False, "toolConfigurationNotifications": said}]
    with pytest.raises(BadInput, match='lint failed: "No config"'):
        expand("r.sarif", log(invocations=failed))
    assert "may lack results" in expand("r.sarif", log(result(), invocations=failed)).notices[0]
    assert "is empty" in expand("r.sarif", "").notices[0]
    clean = expand("r.sarif", log())
    assert clean.specs == []
    assert clean.notices == ()


def test_json_that_is_not_read_as_a_report_stays_one_row(expand):
    assert prompts(expand("r.sarif", log(result()), "{item.runs.0.tool.driver.name}")) == ["lint"]
    assert prompts(expand("r.jsonl", {"version": "2.1.0", "runs": [1]}, "{item.version}")) == ["2.1.0"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.sarif", {"version": "1.0.0", "runs": []}, "write version 2.1.0"),
        ("r.sarif", {"version": "2.1.0", "runs": None}, "missing required field `runs`"),
        ("r.sarif", log(result(line="x")), r"results\[0\].*startLine"),
        ("r.sarif", "error: no such rule", "not valid JSON"),
        ("r.xml", "<checkstyle/>", "starts with <checkstyle>"),
        ("r.xml", "<testsuite>\n<testcase", "line 2"),
        ("r.xml", "<!DOCTYPE x><testsuite/>", "DOCTYPE"),
        ("r.xml", '<testsuite errors="1"/>', "a failure that is no test's"),
        ("r.json", {"errors": [], "results": []}, 'under "results"'),
        ("r.json", {"warnings": [], "findings": [{}]}, 'under "findings"'),
        ("r.xlsx", "PK", "Save its sheet as CSV"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(expand, name, text, message):
    with pytest.raises(BadInput, match=message):
        expand(name, text)


def test_each_failed_test_of_pytest_is_a_row(expand, tmp_path):
    (tmp_path / "test_a.py").write_text(
        "import pytest\n"
        "def test_bad(db):\n    raise ValueError('é')\n"
        "def test_ok(): pass\n"
        "@pytest.fixture\ndef db():\n    yield\n    raise OSError('still open')\n"
    )
    (tmp_path / "test_b.py").write_text("import not_installed\n")
    options = ["--continue-on-collection-errors", "--junitxml=r.xml", "--disable-plugin-autoload", "-c", "/dev/null"]
    subprocess.run([sys.executable, "-m", "pytest", "--rootdir=.", *options], cwd=tmp_path, check=False)
    expansion = expand("r.xml", None, "{item.test}|{item.file}|{item.line}|{item.message}", ["test_a.py", "test_b.py"])
    assert prompts(expansion) == ["test_b|test_b.py|1|collection failure", "test_a.test_bad|test_a.py|3|ValueError: é"]
    assert "OSError: still open" in expansion.specs[1].item["output"]


@pytest.mark.parametrize(
    ("attributes", "output", "place"),
    [
        ("", "Error\n at f (ROOT/node_modules/x/a.js:9:1)\n at g (ROOT/web/a.js:2:23)", "web/a.js:2"),
        ('classname="a.js"', "b/x_test.go:1\n at a.js:3:1", "web/a.js:3"),
        ('classname="example.com/m/b"', "    x_test.go:12: wrong", "b/x_test.go:12"),
        ('classname="q.T"', "at org.Assert.fail(Assert.java:8)\nat q.T.t(T.java:5)", "src/q/T.java:5"),
        ('file="ROOT/web/a.js" line="4"', "Failed", "web/a.js:4"),
        ('classname="tests.test_a.TestB"', "app.py:98: ValueError\ntests/test_a.py:9: in t", "tests/test_a.py:9"),
        ('classname="tests.test_a"', "[XPASS(strict)]", "tests/test_a.py:"),
        ('classname="q.T$Inner"', "at q.Code.f(Code.java:8)\nat q.T.t(T.java:5)", "src/q/T.java:5"),
        ('classname="app"', "at web/a.js:3:1", "web/a.js:3"),
        ("", "x_test.go:12: in which package?", ":"),
    ],
)
def test_the_place_of_a_failure_is_a_file_of_the_repository(expand, tmp_path, attributes, output, place):
    files = ["web/a.js", "a/x_test.go", "b/x_test.go", "src/p/T.java", "src/q/T.java", "src/q/Code.java"]
    files += ["app.py", "tests/test_a.py"]
    report = f'<testsuite><testcase name="t" {attributes}><failure>{output}</failure></testcase></testsuite>'
    assert prompts(expand("r.xml", report.replace("ROOT", str(tmp_path)), "{item.file}:{item.line}", files)) == [place]


def test_a_test_keeps_its_id_when_its_message_changes_and_its_namesake_is_mended(expand):
    report = '<testsuite><testcase name="t">{}</testcase><testcase name="t">{}</testcase></testsuite>'
    tonight = expand("r.xml", report.format("<failure/>", '<error message="at 0x1"/>'))
    tomorrow = expand("r.xml", report.format("<skipped/>", '<error message="at 0x2"/>'))
    assert ids(tomorrow) == ids(tonight)[1:]


def test_repeated_columns_are_a_list(expand):
    assert [spec.item["Labels"] for spec in expand("j.csv", JIRA).specs] == [["bug", "easy"], ["docs"]]
    prompt = "{item.issue key}: {item.Labels} ({item.Labels.1})"
    tonight = expand("j.csv", JIRA, prompt)
    assert prompts(tonight) == ["AB-1: bug\neasy (easy)", "AB-2: docs ()"]
    assert ids(expand("j.csv", "Issue key,Labels\nAB-2,docs", prompt)) == ids(tonight)[1:]
    assert ids(expand("j.csv", JIRA, group_by="Labels.0")) == ["t:bug", "t:docs"]
    with pytest.raises(BadInput, match=r'line 2 .* Group by "Labels.0"'):
        expand("j.csv", JIRA, group_by="Labels")


@pytest.mark.parametrize("last", ["Total,,7", ",Grand total:,7", "SUM,,7", ',,"1,007.5"', "api Total,,7"])
def test_a_row_of_totals_gets_a_notice(expand, last):
    expansion = expand("s.csv", f"file,owner,count\ntotal.py,ann,3\nFix the total,bo,4\n{last}\n", "Fix {item.file}")
    assert len(expansion.specs) == 3
    assert "line 4 of" in expansion.notices[0]
    assert "looks like totals" in expansion.notices[0]


def test_a_row_of_totals_among_tasks_gets_a_notice(tmp_path):
    (tmp_path / "t.csv").write_text("id,prompt\na,Fix it\nTotal,1\n")
    assert "line 3 of" in read_task_file(tmp_path / "t.csv").notices[0]


def test_a_row_that_gives_its_task_nothing_gets_a_notice(expand):
    (notice,) = expand("s.csv", "File,size\n,kB\na.py,3\n", "Fix {item.file}").notices
    assert notice.startswith("On line 2 of")


@pytest.mark.parametrize(
    ("text", "is_whole"),
    [
        ('[{"n": 1}][{"n": 2}]\n[]', True),
        ({"total_count": 2, "items": [{"n": 1}, {"n": 2}]}, True),
        ('[[{"n": 1}], [{"n": 2}], []]', True),
        ('{"total_count": 2, "items": [{"n": 1}]}{"total_count": 2, "items": [{"n": 2}]}', True),
        ([{"isLast": False, "issues": [{"n": 1}]}, {"isLast": True, "issues": [{"n": 2}]}], True),
        ([{"total_count": 3, "items": [{"n": 1}]}, {"total_count": 3, "items": [{"n": 2}]}], False),
        ({"total_count": 2, "incomplete_results": True, "items": [{"n": 1}, {"n": 2}]}, False),
        ({"total": 3, "issues": [{"n": 1}, {"n": 2}]}, False),
        ({"isLast": False, "issues": [{"n": 1}, {"n": 2}]}, False),
    ],
)
def test_the_answers_of_github_and_jira_are_rows(expand, text, is_whole):
    expansion = expand("i.json", text, "{item.n}")
    assert prompts(expansion) == ["1", "2"]
    assert bool(expansion.notices) != is_whole


def test_rows_that_look_like_pages_stay_rows(expand):
    orders = [{"total": 5, "items": [{"n": 1}, {"n": 2}]}]
    assert prompts(expand("o.json", orders, "{item.total}")) == ["5"]
    assert [spec.item for spec in expand("o.json", orders).specs] == orders
    assert prompts(expand("o.json", [[1, 2], [3, 4]], "{item.1}")) == ["2", "4"]
    search = [{"total_count": 2, "incomplete_results": False, "items": [1, 2]}]
    assert prompts(expand("o.json", search)) == ["1", "2"]


def test_a_field_of_an_array_is_that_of_each_entry(expand):
    issues = [{"labels": [{"name": "bug"}, {"name": None}, {"name": "easy"}]}, {"labels": []}]
    assert prompts(expand("i.json", issues, "<{item.labels.name}>")) == ["<bug\neasy>", "<>"]
    with pytest.raises(BadInput, match='Did you mean "name"'):
        expand("i.json", issues, "{item.labels.nam}")


def test_a_row_that_leaves_the_prompt_blank_is_named(expand):
    with pytest.raises(BadInput, match=r'line 4 of .*j.csv: a row leaves the prompt "\{item.Comment\}" blank'):
        expand("j.csv", JIRA, "{item.Comment}")


def test_a_pattern_gives_the_rows_of_each_file_in_the_folder(expand, tmp_path, tmp_path_factory):
    report = '<testsuite><testcase classname="{}" name="t"><failure/></testcase></testsuite>'
    for module in ("web", "api"):
        (tmp_path / module / "reports").mkdir(parents=True)
        (tmp_path / module / "reports/TEST-A.xml").write_text(report.format(module))
    elsewhere = tmp_path_factory.mktemp("elsewhere") / "r.xml"
    elsewhere.write_text(report.format("elsewhere"))
    (tmp_path / "api/reports/TEST-link.xml").symlink_to(elsewhere)
    assert prompts(expand("**/TEST-*.xml", None, "{item.test}")) == ["api.t", "web.t"]
    (group,) = expand("**/TEST-*.xml", None, group_by="name").specs
    assert [row["test"] for row in group.item] == ["api.t", "web.t"]
    (tmp_path / "other.txt").write_text("other")
    assert prompts(expand("*.txt", "a file of this very name")) == ["a file of this very name"]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("*.xml", "matches no file"),
        ("../*.xml", "may not lead to other folders"),
        ("~/*.xml", "may not lead to other folders"),
        ("**.xml", "between slashes"),
        ("*.big", "more than 10,000 files or 64 MiB"),
    ],
)
def test_a_pattern_that_cannot_be_used_is_refused(expand, tmp_path, pattern, message):
    for name in ("a.big", "b.big"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(33 << 20)
    with pytest.raises(BadInput, match=message):
        expand(pattern, None)
