import shlex

import pytest

from ramet.supervisor.approvals.prefixes import advice_for
from ramet.supervisor.approvals.saved import Saved

OPEN = """python3, /usr/bin/python3.12, .venv/bin/python, python3.13t, pypy3, python3 -u, python3 -W ignore, python3 -c,
python3 -Im, python3 - x, python3 /dev/stdin, python3 -m timeit, python3 -m coverage run, python -m uv run, node,
node -e, node -r ./a.js, node --title x, perl5.36, perl -e 1, ruby -I lib, awk, bash, sh -c, bash -lc, bash -o pipefail,
bash -s x, source, eval, eval make, env, env -i, env A=1, A=1, A=1 python3, env -u X python3, env -S, sudo, sudo -u me,
sudo env nice bash -c, xargs, xargs -n 1, timeout 5, flock x -c, find ., uv, uv run, uv run --with x, uv run python,
uv run --some-option value, uv run --frozen, uv tool run, uvx, npx, npx -y, npx node@20, npm exec, pnpm dlx, deno run,
bun -e, busybox sh, conda run -n x, poetry run, git, /usr/bin/git, git -C src, git -c a=b, git --no-pager, git config,
git rebase, git submodule, git submodule foreach, git bisect run, env git, sed, sed -i, sed -n p, gsed"""
CLOSED = """mkdir, git push, make, npm run, npm test, python3 -m pytest, python3 -um pytest, python3 tool.py, node a.js,
python3 -c pass, node --some-option a.js, bash -e build.sh, bash -c make, env A=1 make, sudo -u me make, xargs grep,
timeout 5 make, uv run pytest, uv run --frozen pytest, uv sync, uv run python -m pytest, npx -y eslint,
go test, sha256sum, git -C src commit, git --no-pager log, git submodule update, sed --sandbox"""


def allows_more(prefix):
    return Saved(prefix=(prefix,)).allows(shlex.join([*shlex.split(prefix), "more"]))


@pytest.mark.parametrize(("listed", "allowed"), [(OPEN, False), (CLOSED, True)], ids=["open", "closed"])
def test_a_saved_prefix_counts_only_if_it_says_what_runs(listed, allowed):
    prefixes = [prefix.strip() for prefix in listed.split(",")]
    assert [prefix for prefix in prefixes if allows_more(prefix) != allowed] == []


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("python3 -u tool.py --fast", "--prefix 'python3 -u tool.py'"),
        ("git commit -m x", "--prefix 'git commit'"),
        ("python3 -c 'print(1)'", "Use --always, which allows exactly this command."),
        ("python3 -c pass", "--prefix 'python3 -m pytest'"),
        ("sed -i s/a/b/ file", "--prefix 'sed --sandbox'"),
    ],
)
def test_the_advice_names_a_prefix_that_is_of_use_again(command, advice):
    assert advice in advice_for(command)
