"""`check_report` and `check_subset`, and commands of which Ramet knows nothing."""

import json
import shlex

import pytest

from ramet.ipc import messages as m
from support.people import needs
from support.runners import names

pytestmark = pytest.mark.slow
# A runner whose tests are the files in cases/, each of which holds a name. Those in failing/ fail.
RUNNER = """#!/usr/bin/env python3
import pathlib, sys
from xml.sax.saxutils import quoteattr
wanted = [word for word in sys.argv[1:] if word not in ("--", "--fail-fast")]
cases = {path.read_text(): path.parent.name == "failing" for path in sorted(pathlib.Path().glob("*ing/*"))}
cases = {name: fails for name, fails in cases.items() if not wanted or name in wanted}
body = "".join(f"<testcase name={quoteattr(n)}>{'<failure>no</failure>' * f}</testcase>" for n, f in cases.items())
pathlib.Path("out/deep").mkdir(parents=True, exist_ok=True)
pathlib.Path("out/deep/report.xml").write_text(f"<testsuite>{body}</testsuite>")
sys.exit(any(cases.values()) or not cases)
"""
OLD_FAILS = '<testsuite><testcase name="old"><failure/></testcase></testsuite>'
OLD_NOTE = "[These failures are old and do not count: old]\n"


@pytest.fixture(autouse=True)
def suite(project):
    project.program("runner", RUNNER)
    project.commit({"failing/1": "old", "passing/1": "fine", "out/deep/report.xml": OLD_FAILS})


async def run(tree, check, **options):
    settings = {"check": check, "check_report": "out/**/*.xml", "check_subset": "runner -- {tests}"}
    return await tree.run(options.pop("command", check), **settings | options)


async def test_an_unknown_command_is_one_request(checkout):
    async with checkout() as tree:
        for command in ("runner && true", "echo pytest; exit 3"):
            await run(tree, "runner", command=command)
            assert tree.requests.pop() == m.RunCommand(command, {}, stream=False, timeout=1800.0, wants_whole=True)
            assert tree.requests == []


async def test_later_stages_run_in_the_same_kind_of_shell(checkout):
    check = 'export A=1 && B=2 && echo built && runner && cd out && echo "$A$B ${PWD##*/}" && exit $CODE'
    async with checkout() as tree:
        plain = await run(tree, check)
        assert (plain.code, plain.output, names(plain), plain.rerun) == (1, "built\n", ["old"], "runner -- old")
        tolerant = await run(tree, f"CODE=0; {check}", skipped=["old"])
        assert (tolerant.code, tolerant.output) == (0, f"built\n{OLD_NOTE}12 out\n")
        later = await run(tree, f"CODE=1; {check}", skipped=["old"])
        assert (later.code, later.failed) == (1, ())
        assert later.output == f"{tolerant.output}[This stage of the check failed with exit code 1: exit $CODE]\n"


async def test_the_notes_in_the_output_are_short_lines(checkout):
    known = ["old", *(f"line\nbreak {number:0500}" for number in range(40))]
    async with checkout() as tree:
        await tree.write({f"failing/more{number}": name for number, name in enumerate(known[1:])})
        run_of_all = await run(tree, f"runner && printf unended && false '\n{'x' * 2000}'", skipped=known)
        old, printed, stage = run_of_all.output.splitlines()
        assert old.startswith("[These failures are old and do not count: old, line break 000")
        assert old.endswith(" and 31 more]")
        assert printed == "unended"
        assert stage.startswith("[This stage of the check failed with exit code 1: false ' xxx")
        assert len(run_of_all.output) < 2500


async def test_namesakes_are_numbered_among_all_tests(checkout):
    passes = '<testsuite><testcase name="old"/></testsuite>'
    check = "sh -c 'cp first out/1.xml; cp second out/2.xml; exit 1'"
    async with checkout() as tree:
        await tree.write({"first": passes, "second": OLD_FAILS})
        known = names(await run(tree, check))
        assert known == ["old (duplicate 2)"]
        await tree.write({"first": OLD_FAILS, "second": passes})
        assert names(await run(tree, check, skipped=known)) == ["old"]


async def test_the_settings_describe_the_check_inside_a_goals(checkout):
    async with checkout() as tree:
        joined = "bash -c 'true && runner' && bash -c runner"
        failing = await run(tree, "true && runner", command=joined)
        assert names(failing) == ["old"]
        goal = await run(tree, "true && runner", command=joined, skipped=["old"])
        assert (goal.code, goal.failed) == (1, ())


async def test_odd_and_many_names_stay_text(checkout):
    odd = ['it\'s "$(touch hacked.log)" `id`', "line\nbreak", "--help", "{tests}", "*"]
    long = [f"{number:03000}" for number in range(60)]
    async with checkout() as tree:
        await tree.write({f"failing/odd{number}": name for number, name in enumerate(odd)})
        first = await run(tree, "runner", skipped=["old"])
        assert names(first) == sorted(odd)
        assert shlex.split(first.rerun) == ["runner", "--", *odd]
        assert (await run(tree, "runner", check_subset="runner {tests}")).rerun is None

        await tree.write({f"failing/long{number}": name for number, name in enumerate(long)})
        assert names(await run(tree, "runner", only=odd + long[:59])) == sorted(odd + long[:59])
        assert (await run(tree, "runner", only=["gone"])).code == 0
        assert (await tree.shell("test -e hacked.log")).code == 1


@pytest.mark.parametrize(
    "check",
    [
        "false",
        "runner; false",
        "chmod +x out/deep/report.xml | false",
        "sh -c 'runner; kill -9 $$'",
        "sh -c 'runner; echo \"<testsuite>\" > out/cut.xml; exit 1'",
        "sh -c 'runner; mkfifo out/pipe.xml; exit 1'",
        "sh -c 'runner; truncate -s 40M out/huge.xml; exit 1'",
    ],
)
async def test_a_report_that_cannot_be_believed_explains_nothing(checkout, check):
    async with checkout() as tree:
        for skipped in ((), ["old"]):
            await tree.shell("rm -f out/*.xml")
            result = await run(tree, check, skipped=skipped)
            assert result.code != 0
            assert result.failed == ()


@pytest.mark.parametrize(
    ("check", "files", "sign"),
    [
        ("runner --fail-fast", {}, '"fail-fast" in the check'),
        ("sh ci.sh", {"ci.sh": "runner --fail-fast"}, '"fail-fast" in ci.sh'),
        ("runner", {"phpunit.xml": '<phpunit stopOnFailure="true"/>'}, '"stopOnFailure" in phpunit.xml'),
        ("make one", {"Makefile": "one:\n\trunner --fail-fast\n"}, '"fail-fast" in Makefile'),
        ("runner || exit 1", {}, "no simple command"),
        ("make one two", {"Makefile": "one:\n\trunner\ntwo:\n\tfalse\n"}, "make stops at the first target"),
    ],
)
async def test_a_run_that_may_have_stopped_early_is_no_pass(checkout, check, files, sign):
    async with checkout() as tree:
        await tree.write(files)
        result = await run(tree, check, skipped=["old"])
        assert result.code != 0
        assert sign in result.output


async def test_what_a_build_tool_leaves_undone_is_no_pass(project, checkout):
    for name in ("mvn", "gradle"):
        project.program(name, '#!/bin/sh\nprintf "$SAYS"\nexec runner\n')
    failed_task = "SAYS='Execution failed for task :a.\\n> {}\\n' gradle --continue check"
    passes = {
        "mvn clean test -pl core": True,
        "mvn verify": False,
        "mvn -q test": False,
        "SAYS='[INFO] web ..... SKIPPED\\n' mvn test": False,
        "gradle test": False,
        failed_task.format("There were failing tests."): True,
        failed_task.format("Compilation failed"): False,
    }
    async with checkout() as tree:
        assert {check: (await run(tree, check, skipped=["old"])).code == 0 for check in passes} == passes


async def test_an_option_in_a_package_script_that_the_check_runs_is_no_pass(project, checkout):
    for name in ("npm", "mocha"):
        project.program(name, "#!/bin/sh\nexec runner\n")
    scripts = {"test": "npm run test:unit", "test:unit": "mocha --bail", "short": "mocha -R dot -b", "all": "mocha"}
    passes = {"npm test": False, "npm t": False, "npm run short": False, "npm run all": True, "mocha": True}
    async with checkout() as tree:
        await tree.write({"package.json": json.dumps({"scripts": scripts, "dependencies": {"bail": "2"}})})
        assert {check: (await run(tree, check, skipped=["old"])).code == 0 for check in passes} == passes
        await tree.write({"package.json": json.dumps({"mocha": {"bail": True}})})
        assert '"bail" in package.json' in (await run(tree, "mocha", skipped=["old"])).output


async def test_an_option_in_a_composer_script_or_a_rakefile_is_no_pass(project, checkout):
    for name in ("composer", "bundle"):
        project.program(name, "#!/bin/sh\nexec runner\n")
    scripts = {"ci": ["@quick"], "quick": "phpunit --stop-on-failure", "all": "phpunit"}
    passes = {"composer ci": False, "composer all": True, "bundle exec rake": False, "bundle exec rspec": True}
    async with checkout() as tree:
        await tree.write({"composer.json": json.dumps({"scripts": scripts}), "Rakefile": "sh 'rspec --fail-fast'"})
        assert {check: (await run(tree, check, skipped=["old"])).code == 0 for check in passes} == passes


async def test_a_failure_that_only_the_runners_summary_counts_is_no_pass(project, checkout):
    project.program("tool", '#!/bin/sh\nprintf "$SAYS"\nexec runner\n')
    meson = "SAYS='Expected Fail:  3  \\nFail:  1  \\nTimeout:  {}  \\n' tool"
    phpunit = "SAYS='Tests: 9, Assertions: 9, {}.\\n' tool"
    passes = {
        meson.format(0): True,
        meson.format(1): False,
        phpunit.format("Failures: 1, Warnings: 2"): False,
        phpunit.format("Failures: 1, Skipped: 2"): True,
        phpunit.format("Risky: 1"): True,
    }
    async with checkout() as tree:
        await tree.write({"phpunit.xml": '<phpunit failOnWarning="true" failOnRisky="true" failOnSkipped="false"/>'})
        assert {check: (await run(tree, check, skipped=["old"])).code == 0 for check in passes} == passes


async def test_a_loop_of_links_is_not_followed(checkout):
    async with checkout() as tree:
        await tree.write({"phpunit.xml": '<phpunit stopOnFailure="false"/>'})
        await tree.shell("ln -s . out/a; ln -s . out/b")
        assert (await run(tree, "runner", skipped=["old"])).code == 0


async def test_ctest(checkout):
    needs("ctest")
    check = "ctest --output-junit out/ctest.xml"
    subset = f"{check} -R \"^($(printf '%s|' {{tests}})-)$\""
    async with checkout() as tree:
        await tree.write({"CTestTestfile.cmake": "add_test(old false)\nadd_test(fine true)\n"})
        assert names(await run(tree, check)) == ["old"]
        assert (await run(tree, check, skipped=["old"])).code == 0
        assert (await run(tree, check, only=["fine"], check_subset=subset)).code == 0
        await tree.shell("echo 'add_test(unbuilt ./missing)' >> CTestTestfile.cmake")
        assert names(await run(tree, check, skipped=["old"])) == ["unbuilt"]


def test_a_session_refuses_settings_that_cannot_work(project):
    outcome = project.batch({"a": "true"}, check="runner", check_subset="runner {tests}")
    assert outcome.code == 2
    assert "check_subset needs check_report" in outcome.err


@pytest.mark.parametrize("pattern", ["/tmp/r.xml", "out/../../r.xml", "~/r.xml"])
def test_a_session_refuses_a_report_outside_the_repository(project, pattern):
    outcome = project.batch({"a": "true"}, check="runner", check_report=pattern)
    assert outcome.code == 2
    assert f'check_report: "{pattern}" must be a path from the top of the repository' in outcome.err


def test_doctor_refuses_such_a_report_too(project):
    project.commit({".ramet/config.toml": 'check_report = "/tmp/r.xml"\n'})
    outcome = project.ramet("doctor", "--check", "runner")
    assert outcome.code == 2
    assert "must be a path from the top of the repository" in outcome.out
