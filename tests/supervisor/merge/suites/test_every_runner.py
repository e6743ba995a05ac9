"""The contract of `run_suite`, with each real runner."""

import pytest

from support.runners import RUNNERS, names

pytestmark = pytest.mark.slow


def noting(name, command="true"):
    return f"echo {name} >> ran.log; {command}"


@pytest.fixture(params=RUNNERS)
def runner(request, project):
    made = RUNNERS[request.param]
    made.prepare(project)
    # One name starts another, and one stands in two files.
    cart = {
        "old": noting("cart.old", "echo went$((6 * 7))wrong; false"),
        "older": noting("cart.older", "test ! -e bad.log"),
        "fine": noting("cart.fine"),
    }
    project.commit(made.tests("cart", cart) | made.tests("till", {"old": noting("till.old", "test ! -e bad.log")}))
    return made


async def test_failed_tests_are_named_run_alone_and_tolerated(runner, checkout):
    old = runner.name("cart", "old")
    broken = sorted([runner.name("cart", "older"), runner.name("till", "old")])
    gone = [runner.name("cart", "gone"), runner.name("gone", "old")]
    check = f"export STAGE=later && {runner.check} && echo $STAGE >> ran.log"
    runs_old_failures = runner is not RUNNERS["pytest"]
    async with checkout() as tree:
        first = await tree.run(check)
        assert first.code != 0
        assert names(first) == [old], first.output
        assert "went42wrong" in first.failed[0].output
        assert "ramet" not in first.output + first.rerun
        assert "later" not in await tree.ran()

        assert (await tree.shell(first.rerun)).code == first.code
        assert await tree.ran() == ["cart.old"]

        tolerant = await tree.run(check, skipped=[old, *gone])
        assert (tolerant.code, tolerant.failed) == (0, ()), tolerant.output
        assert (f"[These failures are old and do not count: {old}]\n" in tolerant.output) == runs_old_failures
        assert set(await tree.ran()) >= {"cart.fine", "cart.older", "till.old", "later"}

        alone = await tree.run(check, only=[runner.name("till", "old"), *gone])
        assert alone.code == 0, alone.output
        assert await tree.ran() == ["till.old"]

        await tree.shell("touch bad.log")
        worse = await tree.run(check, skipped=[old])
        assert worse.code != 0
        assert names(worse) == broken, worse.output
        assert "later" not in await tree.ran()

        again = await tree.run(check, only=broken, skipped=[old])
        assert again.code != 0
        assert names(again) == broken, again.output
        assert await tree.ran() == ["cart.older", "till.old"]

        [path] = runner.tests("till", {})
        await tree.shell(f"echo ')(' >> {path}")
        unloadable = await tree.run(check, skipped=[old, *broken])
        assert unloadable.code != 0
        assert (unloadable.failed, unloadable.rerun) == ((), None)
        *_, before_last, last = unloadable.output.splitlines()
        assert last == f"[This stage of the check failed with exit code {unloadable.code}: {runner.check}]"
        assert (before_last.startswith("[These failures are old") and old in before_last) == runs_old_failures
