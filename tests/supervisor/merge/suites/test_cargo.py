"""What is particular to `cargo test`."""

import pytest

from support.runners import RUNNERS, names

pytestmark = pytest.mark.slow
LIBRARY = """/// ```
/// assert!(false);
/// ```
pub fn total() {}

#[test]
fn it_works() { assert!(std::env::var("BAD").unwrap_or_default().contains("{0}") == false && "{0}" != "cart"); }

#[test]
fn stays() { if std::env::var("CRASH").is_ok() { std::process::abort() } }
"""


async def test_a_workspace_with_doctests(project, checkout):
    RUNNERS["cargo"].prepare(project)
    files = {"Cargo.toml": '[workspace]\nmembers = ["cart", "till"]\nresolver = "2"\n'}
    for name in ("cart", "till"):
        files[f"{name}/Cargo.toml"] = f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n'
        files[f"{name}/src/lib.rs"] = LIBRARY.replace("{0}", name)
    files["till/Cargo.toml"] += "[lib]\ndoctest = false\n"
    project.commit(files)
    check = "cargo test -q --workspace -- --test-threads 1"
    unit, doc = "it_works (-p cart --lib)", "cart/src/lib.rs - total (-p cart --doc)"
    async with checkout() as tree:
        first = await tree.run(check)
        assert names(first) == [unit], first.output
        assert first.rerun == "cargo test -q -p cart --lib -- --test-threads 1 --exact it_works"

        # Cargo alone would stop at the known failure.
        more = await tree.run(f"BAD=till {check}", skipped=[unit])
        assert names(more) == [doc, "it_works (-p till --lib)"], more.output

        await tree.write({"cart/src/lib.rs": "\n\n" + files["cart/src/lib.rs"]})
        assert (await tree.run(check, skipped=[unit, doc])).code == 0
        assert names(await tree.run(check, only=[doc, "it_works (-p gone --lib)"])) == [doc]

        crashed = await tree.run(f"CRASH=1 {check}", skipped=[unit, doc])
        assert (crashed.code, crashed.failed) == (101, ())


async def test_a_known_doctest_does_not_excuse_its_namesake(project, checkout):
    RUNNERS["cargo"].prepare(project)
    example = '/// ```\n/// assert!(std::env::var("BAD").unwrap() != "{}");\n/// ```\n'
    # The examples begin on lines 8 and 11, which Cargo sorts as text.
    project.commit({"src/lib.rs": "\n" * 7 + example.format(1) + example.format(2) + "pub fn total() {}\n"})
    first = "src/lib.rs - total (--doc)"
    second = f"{first} (duplicate 2)"
    async with checkout() as tree:
        assert names(await tree.run("BAD=2 cargo test --doc")) == [second]
        assert names(await tree.run("BAD=2 cargo test --doc", only=[second])) == [second]
        assert names(await tree.run("BAD=1 cargo test --doc", skipped=[second])) == [first]
