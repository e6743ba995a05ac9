"""What is particular to Jest and Vitest, and to the package managers that start them."""

import json

import pytest

from support.runners import RUNNERS, names

pytestmark = pytest.mark.slow
TITLES = ['it\'s "$(touch hacked.log)" `id`', "line\nbreak", "-t .*[ > é", "twin", "twin"]


@pytest.fixture(params=["jest", "vitest"])
def runner(request, project):
    made = RUNNERS[request.param]
    made.prepare(project)
    return made


def source(runner, body):
    [(path, imports)] = runner.tests("cart", {}).items()
    return {path: imports + body}


async def test_odd_names_stay_text_through_npm(runner, checkout):
    body = f"describe('all', () => {{ for (const title of {json.dumps(TITLES)}) test(title, () => {{ throw 1; }}); }});"
    expected = sorted(runner.name("cart", f"all > {title}") for title in [*TITLES[:4], "twin (duplicate 2)"])
    async with checkout() as tree:
        await tree.write(source(runner, body))
        run = await tree.run("npm test")
        assert names(run) == expected, run.output
        assert "ramet" not in run.output + run.rerun
        assert names(await tree.run("npm test", only=expected)) == expected
        assert (await tree.shell("test -e hacked.log")).code == 1


async def test_the_failed_assertion_is_among_the_last_lines_of_a_tests_output(runner, checkout):
    body = "test('total', () => { require('node:assert').fail('one too many'); });"
    async with checkout() as tree:
        await tree.write(source(runner, body))
        [failed] = (await tree.run(runner.check)).failed
    assert "one too many" in "\n".join(failed.output.splitlines()[-8:]), failed.output
    assert "cart.test" in failed.output
    assert "node_modules" not in failed.output


async def test_vitests_difference_between_two_values_is_in_each_tests_output(project, checkout):
    vitest = RUNNERS["vitest"]
    vitest.prepare(project)
    body = """
        import { expect, test } from 'vitest';
        const cart = (total) => ({ currency: 'EUR', customer: 'somebody with a long name', total });
        test.each(['a', 'b'])('alike %s', () => expect(cart(11)).toEqual(cart(12)));
        test('other', () => expect(cart(13)).toEqual(cart(12)));
    """
    [path] = vitest.tests("cart", {})
    async with checkout() as tree:
        await tree.write({path: body})
        failed = (await tree.run(vitest.check)).failed
    for test, total in zip(failed, (11, 11, 13), strict=True):
        assert f'+   "total": {total},' in test.output
        assert "cart.test" in test.output


async def test_a_known_failure_does_not_excuse_its_namesake(runner, checkout):
    body = "for (const place of ['1', '2']) test('twin', () => { if (process.env.BAD === place) throw 1; });"
    first, second = runner.name("cart", "twin"), runner.name("cart", "twin (duplicate 2)")
    async with checkout() as tree:
        await tree.write(source(runner, body))
        assert names(await tree.run(f"BAD=2 {runner.check}")) == [second]
        assert names(await tree.run(f"BAD=2 {runner.check}", only=[second])) == [second]
        assert names(await tree.run(f"BAD=1 {runner.check}", skipped=[second])) == [first]


async def test_a_known_failure_hides_no_missed_threshold_and_a_subset_has_none(runner, checkout):
    if runner is RUNNERS["jest"]:
        config = {"collectCoverageFrom": ["unused.js"], "coverageThreshold": {"global": {"lines": 90}}}
        files = {"jest.config.json": json.dumps(config)}
    else:
        config = {"test": {"coverage": {"include": ["unused.js"], "thresholds": {"lines": 90}}}}
        files = {"vitest.config.mjs": f"export default {json.dumps(config)}"}
    check = f"{runner.check} --coverage"
    async with checkout() as tree:
        await tree.write(files | {"unused.js": "console.log(1);\n"} | runner.tests("cart", {"old": "false", "ok": ":"}))
        run = await tree.run(check, skipped=[runner.name("cart", "old")])
        assert (run.code, run.failed) == (1, ())
        assert "a threshold of coverage was missed" in run.output
        alone = await tree.run(check, only=[runner.name("cart", "ok")])
        assert alone.code == 0, alone.output


async def test_a_known_failure_hides_no_failed_hook(runner, checkout):
    body = "test('old', () => { throw 1; });\n"
    body += "describe('more', () => { afterAll(() => { throw new Error('late'); }); test('ok', () => {}); });"
    check = runner.check if runner is RUNNERS["jest"] else f"{runner.check} --globals"
    async with checkout() as tree:
        await tree.write(source(runner, body))
        run = await tree.run(check, skipped=[runner.name("cart", "old")])
        assert "late" in run.output
        assert (run.code, run.failed) == (1, ())


async def test_a_run_that_bails_out_is_no_pass(runner, checkout):
    async with checkout() as tree:
        # Both runners start with the largest file.
        await tree.write(runner.tests("cart", {"old": "false # " + "." * 100}) | runner.tests("till", {"new": "false"}))
        run = await tree.run(f"{runner.check} --bail=1 --maxWorkers=1", skipped=[runner.name("cart", "old")])
        assert run.code == 1


async def test_vitest_keeps_the_configured_reporters_and_its_unhandled_errors(project, checkout):
    vitest = RUNNERS["vitest"]
    vitest.prepare(project)
    config = "export default { test: { bail: 1, reporters: ['dot', 'junit'], outputFile: { junit: 'junit.log' } } }"
    old = vitest.name("cart", "old")
    async with checkout() as tree:
        await tree.write({"vitest.config.mjs": config} | vitest.tests("cart", {"old": "false", "next": "touch ok.log"}))
        run = await tree.run("vitest run && test -s junit.log && test -e ok.log", skipped=[old])
        assert run.code == 0, run.output

        await tree.write(source(vitest, "test('old', () => { Promise.reject(new Error('lost')); throw 1; });"))
        run = await tree.run("vitest run", skipped=[old])
        assert (run.code, run.failed) == (1, ())


@pytest.mark.parametrize("check", ["cd web && pnpm test", "yarn --cwd web jest", "npm --prefix web run test -- --ci"])
async def test_a_package_manager_beside_another_runner(project, checkout, check):
    jest, python = RUNNERS["jest"], RUNNERS["pytest"]
    python.prepare(project)
    jest.prepare(project)
    both = [jest.name("cart", "old"), python.name("cart", "old")]
    web = {f"web/{path}": text for path, text in jest.tests("cart", {"old": "false"}).items()}
    package = json.dumps({"scripts": {"test": "true && CI=1 jest"}})
    project.commit(python.tests("cart", {"old": "false"}) | web | {"web/package.json": package})
    async with checkout() as tree:
        await tree.shell("ln -s ../node_modules web/node_modules")
        run = await tree.run(f"pytest && {check}", only=both)
        assert names(run) == both, run.output
        assert run.rerun.startswith(f"pytest {both[1]} && ")
        assert "ramet" not in run.output
