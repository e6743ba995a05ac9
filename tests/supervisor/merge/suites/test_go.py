"""What is particular to `go test`."""

import pytest

from support.runners import RUNNERS, names

pytestmark = pytest.mark.slow
GO = RUNNERS["go"]
TABLE = """package cart

import ("fmt"; "os"; "testing")

func TestTable(t *testing.T) {
	for _, name := range []string{"it's $(id) .*[", "a/b", "ok", "a"} {
		t.Run(name, func(t *testing.T) {
			if name != "ok" && name != "a" { t.Error("wrong\\n--- FAIL: TestQuoted (0.00s)") }
		})
	}
	if os.Getenv("MODE") == "parent" { t.Error("the parent too") }
}

func TestLater(t *testing.T) {
	fmt.Print("noise\\n  more noise\\nno line end")
	switch os.Getenv("MODE") {
	case "fail": t.Fail()
	case "panic": panic("boom")
	case "exit": os.Exit(1)
	}
}
"""
LOGGING_PARENT = """package till

import ("os"; "testing")

func TestTotal(t *testing.T) {
	t.Run("old", func(t *testing.T) { t.Fatal("old") })
	say := t.Log
	if os.Getenv("MODE") == "parent" { say = t.Error }
	say("something")
	t.Run("own", func(t *testing.T) { if os.Getenv("MODE") == "own" { t.Fail() } })
}
"""
KNOWN = ["example.com/shop/cart TestTable/a/b", "example.com/shop/cart TestTable/it's_$(id)_.*["]


@pytest.fixture(autouse=True)
def cart(project):
    GO.prepare(project)
    project.commit({"cart/cart_test.go": TABLE})


@pytest.mark.parametrize("flags", ["", "-v", "-json"])
async def test_subtests_and_their_parent_are_told_apart(checkout, flags):
    check = f"go test {flags} -timeout 5m ./..."
    async with checkout() as tree:
        run = await tree.run(check)
        assert names(run) == KNOWN, run.output
        assert all("wrong" in test.output for test in run.failed)
        assert not any("noise" in test.output for test in run.failed)
        assert names(await tree.run(check, only=KNOWN)) == KNOWN
        parent = await tree.run(f"MODE=parent {check}", skipped=KNOWN)
        assert names(parent) == ["example.com/shop/cart TestTable"], parent.output


async def test_known_failures_hide_nothing_that_comes_after_them(checkout):
    async with checkout() as tree:
        later = await tree.run("MODE=fail go test -failfast ./...", skipped=KNOWN)
        assert names(later) == ["example.com/shop/cart TestLater"], later.output
        for check in ("MODE=panic go test ./...", "cd cart && MODE=exit go test", "go test -bench . ./..."):
            run = await tree.run(check, skipped=KNOWN)
            assert (run.code, run.failed) == (1, ()), run.output
        assert (await tree.run("cd cart && go test", skipped=KNOWN)).code == 0


async def test_a_parent_that_logs_is_judged_only_through_its_subtests(checkout):
    """This is a limit that the manual states. It stands for as long as Go prints a log and an error alike."""
    check = "go test -v ./till"
    parent = "example.com/shop/till TestTotal"
    async with checkout() as tree:
        await tree.write({"till/till_test.go": LOGGING_PARENT})
        base = await tree.run(check)
        assert names(base) == [parent, f"{parent}/old"]
        broken = await tree.run(f"MODE=parent {check}")
        assert broken.failed == base.failed
        assert names(await tree.run(f"MODE=own {check}", skipped=names(base))) == [f"{parent}/own"]
