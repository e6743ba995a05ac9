"""Which lines of a stack trace are kept."""

import pytest

from ramet.supervisor.merge.suites.frames import without_runner_frames


@pytest.mark.parametrize(
    ("line", "is_kept"),
    [
        ("\tat org.junit.Assert.assertEquals(Assert.java:647)", False),
        ("\tat java.base/jdk.internal.reflect.NativeMethodAccessorImpl.invoke0(Native Method)", False),
        ("\tat org.apache.maven.surefire.booter.ForkedBooter.main(ForkedBooter.java:418)", False),
        ("    at run (/shop/node_modules/.pnpm/jest-circus@30.0.0/node_modules/jest-circus/build/run.js:7:3)", False),
        ("    at processTicksAndRejections (node:internal/process/task_queues:95:5)", False),
        ("\tat shop.CartTest.empty(CartTest.java:5)", True),
        ("\tat java.base/java.lang.Integer.parseInt(Integer.java:668)", True),
        ("    at Object.<anonymous> (/shop/cart.test.js:1:37)", True),
        ("    at parse (/shop/node_modules/zod/lib/types.js:10:4)", True),
        ("org.junit.ComparisonFailure: expected:<[a]> but was:<[b]>", True),
    ],
)
def test_only_a_runners_own_frames_go(line, is_kept):
    expected = f"before\n{line}\nafter" if is_kept else "before\nafter"
    assert without_runner_frames(f"before\n{line}\nafter") == expected
