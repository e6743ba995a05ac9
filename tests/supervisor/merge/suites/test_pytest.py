"""What is particular to pytest, and the rules for stages, which pytest is the quickest to show."""

import pytest

from support.people import needs
from support.runners import RUNNERS, names

pytestmark = pytest.mark.slow
PYTEST = RUNNERS["pytest"]
OLD = PYTEST.name("cart", "old")
ODD_IDS = ["it's", 'a "b" $(touch hacked.log) `id`', "line\nbreak", "-k .*[", "é::x"]
PLAIN_IDS = "-o disable_test_id_escaping_and_forfeit_all_rights_to_community_support=true"


@pytest.fixture(autouse=True)
def cart(project):
    PYTEST.prepare(project)
    project.commit(PYTEST.tests("cart", {"old": "echo old >> ran.log; false", "fine": "echo fine >> ran.log"}))


def parametrized(ids):
    return f"import pytest\n\n@pytest.mark.parametrize('x', {ids})\ndef test_x(x):\n    assert not x\n"


@pytest.mark.parametrize(
    "check",
    [
        "time PYTHONPATH=src python -m pytest tests 2>&1",
        "env PYTHONPATH=src timeout 200 pytest -x -p xdist -n 2 --dist loadgroup",
        "set -e\n# the tests\ncd tests\npytest .\ncd ..",
        "bash -c '(cd tests && pytest)' && bash -c true",
    ],
)
async def test_spellings_of_the_call(checkout, check):
    if " timeout " in check:
        needs("timeout")
    async with checkout() as tree:
        run = await tree.run(check)
        assert names(run) == [OLD], run.output
        await tree.shell("rm -f ran.log tests/ran.log")
        assert (await tree.shell(run.rerun)).code == run.code
        assert (await tree.shell("cat ran.log tests/ran.log 2>/dev/null")).output == "old\n"
        assert (await tree.run(check, skipped=[OLD])).code == 0


async def test_odd_names_stay_text(checkout):
    async with checkout() as tree:
        await tree.write({"-odd_test.py": parametrized(ODD_IDS)})
        check = f"pytest -q --ignore tests {PLAIN_IDS}"
        run = await tree.run(check)
        assert names(run) == sorted(f"-odd_test.py::test_x[{text}]" for text in ODD_IDS)
        assert "5 failed" in (await tree.shell(run.rerun)).output
        assert names(await tree.run(check, only=names(run)[:2])) == names(run)[:2]
        assert (await tree.run(check, skipped=names(run))).code == 0
        assert (await tree.shell("test -e hacked.log")).code == 1


async def test_many_long_names_fit_and_too_many_are_not_named(checkout):
    check = "pytest -q --tb=no --ignore tests"
    async with checkout() as tree:
        await tree.write({"test_many.py": parametrized("range(1, 401)").replace("test_x", "test_" + "x" * 400)})
        run = await tree.run(check)
        assert len(run.failed) == 400
        assert sum(len(test.output) for test in run.failed) < 250_000
        assert run.rerun == check
        assert (await tree.run(check, skipped=names(run))).code == 0

        await tree.write({"test_many.py": parametrized("range(1, 1002)")})
        run = await tree.run(check)
        assert (run.code, run.failed) == (1, ())


async def test_only_a_failure_of_tests_is_explained(checkout):
    async with checkout() as tree:
        later = await tree.run("pytest && exit 7", skipped=[OLD])
        assert (later.code, later.failed) == (7, ())
        earlier = await tree.run("pytest; false")
        assert (earlier.code, earlier.failed) == (1, ())

        await tree.write({"tests/test_exit.py": "import os\n\ndef test_exit():\n    os._exit(1)\n"})
        for check in ("pytest", "pytest -p xdist -n 1"):
            crashed = await tree.run(check)
            assert (crashed.code, crashed.failed) == (1, ())

        await tree.write({"tests/test_exit.py": "import nothing_of_the_kind\n"})
        unloadable = await tree.run("pytest --continue-on-collection-errors")
        assert (unloadable.code, unloadable.failed) == (1, ())
        assert names(await tree.run("pytest", only=[OLD])) == [OLD]

        stuck = await tree.run("pytest; hold forever", check_timeout=0.2)
        assert (stuck.timed_out, stuck.failed) == (True, ())


async def test_a_silent_stage_that_fails_is_named(checkout):
    async with checkout() as tree:
        run = await tree.run("pytest -q && test -e missing && true", skipped=[OLD])
        assert run.output.endswith("s\n[This stage of the check failed with exit code 1: test -e missing]\n")
        assert OLD not in run.output


async def test_running_nothing_passes_only_if_ramet_chose_the_tests(checkout):
    async with checkout() as tree:
        assert (await tree.run("pytest -k nothing", skipped=[OLD])).code == 5
        assert (await tree.run("pytest -k old -p xdist -n 1", skipped=[OLD])).code == 0
        assert (await tree.run("pytest -p xdist -n 1", only=["tests/test_new.py::test_new"])).code == 0


async def test_a_subset_is_not_held_to_the_coverage_of_the_suite(checkout):
    check = "pytest -p pytest_cov --cov src --cov-fail-under 100 tests"
    async with checkout() as tree:
        await tree.write({"src/unused.py": "x = 1\n"})
        run = await tree.run(check)
        assert run.rerun == f"pytest -p pytest_cov --cov src --cov-fail-under 100 --no-cov {OLD}"
        assert (await tree.run(check, only=[PYTEST.name("cart", "fine")])).code == 0
        gated = await tree.run(check, skipped=[OLD])
        assert (gated.code, gated.failed) == (1, ())


async def test_a_known_failure_of_one_stage_excuses_nothing_in_the_next(checkout):
    check = "DB=one pytest && DB=two pytest"
    async with checkout() as tree:
        run = await tree.run(check, skipped=[OLD])
        assert names(run) == [f"{OLD} (run 2)"]
        assert run.rerun == f"DB=two pytest {OLD}"
        both = [OLD, f"{OLD} (run 2)"]
        assert names(await tree.run(check, only=both)) == both
        assert (await tree.run(check, skipped=both)).code == 0


async def test_the_tests_see_nothing_of_ramet(checkout):
    inner = "import os, subprocess\n\ndef test_inner():\n"
    inner += "    assert (os.environ['PYTHONPATH'], os.environ.get('PYTEST_PLUGINS')) == ('src', None)\n"
    inner += "    assert subprocess.call(['pytest', 'tests/test_cart.py']) == 1\n"
    async with checkout() as tree:
        await tree.write({"tests/test_inner.py": inner})
        for check in ("PYTHONPATH=src pytest", "PYTHONPATH=src pytest -p xdist -n 1"):
            run = await tree.run(check, skipped=[OLD])
            assert run.code == 0, run.output


async def test_make_is_looked_through_where_that_is_sound(checkout):
    async with checkout() as tree:
        await tree.write({"Makefile": "test:\n\t@pytest -q tests\n\techo lint >> ran.log\n"})
        run = await tree.run("make test")
        assert (run.code, names(run), run.rerun) == (2, [OLD], f"pytest -q {OLD}")
        await tree.ran()
        assert (await tree.run("make test", skipped=[OLD])).code == 0
        assert await tree.ran() == ["fine", "lint"]
        assert names(await tree.run("make test", only=[OLD])) == [OLD]
        assert await tree.ran() == ["old"]

        await tree.write({"Makefile": "PYTEST = pytest\nbuild:\n\ttrue\ntest: build\n\t$(PYTEST)\n"})
        run = await tree.run("make test")
        assert (names(run), run.rerun) == ([OLD], None)

        await tree.write({"Makefile": "test:\n\t-pytest\n\tfalse\n"})
        assert (await tree.run("make test")).failed == ()

        # Here pytest cannot find the plugin, so the check runs as it was written.
        await tree.write({"Makefile": "test:\n\tPYTHONPATH=src pytest -k fine\n"})
        run = await tree.run("make test")
        assert run.code == 0, run.output
