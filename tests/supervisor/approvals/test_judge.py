"""The lines here are only parsed. None is ever run."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ramet.supervisor.approvals.judge import Finding, Policy, Verdict, covers, judge_line, judge_name

ALLOW, ASK, DENY = Verdict
ON_REQUEST, STRICT = Policy("on-request"), Policy("strict")
NO_PUSH = Policy("on-request", deny=("git push",))


def table(text: str) -> list[str]:
    """Lines are separated by line ends or by ` · `, and `⏎` is a line end within one."""
    return [cell.strip().replace("⏎", "\n") for row in text.strip().splitlines() for cell in row.split(" · ")]


def verdict(line: str, policy: Policy) -> Verdict:
    return max(finding.verdict for finding in judge_line(line, policy))


PUSHES = r"""
ls && git push · ls | git push · ls⏎git push · (git push) & · { git push; } · ! git push · f() { git push; }
for x in a; do git push; done · if git push; then :; fi · case a in a) git push;; esac · time { git push; }
echo $(git push) · echo "a `git push`" · echo `ls` `git push` · echo `echo \`git push\`` · cat <(git push)
x=$(git push) · export x="$(git push)" · ls > $(git push) · echo "${x:-`git push`}" · [[ -n $(git push) ]]
echo $((1 + $(git push))) · [ -n "$(git push)" ] · echo $(ls)#; git push · echo ==⏎git push · echo \ #; git push
cat <<E⏎`git push`⏎E · cat <<-E⏎	"$(git push)"⏎	E · cat <<E; git push⏎x⏎E · cat <<A <<B⏎a⏎A⏎$(git push)⏎B
cat <<'E'⏎it's⏎E⏎git push · git <<E push⏎E · ls # a\⏎git push · echo $((1<<2))⏎git push
"g"it push · g\it push · $'\x67it' push · gi\⏎t pu\⏎sh · ls⏎\git push · /usr/bin/git push · git $"push"
git >/dev/null push · ls && git 2>&1 push · git 0<x push · git >&- push · >x A=1 git push · git <<<x push
git -C x -c a=b push · git --no-pager push · git -C "$d" push · git push $remote · "$HOME/bin/git" push
env -i -u X A=1 git push · env -S 'git push' · command git push · exec -a x git push · nohup git push
time -p git push · timeout -k 1 5 git push · nice -n 5 ionice -c2 stdbuf -oL setsid git push · sudo -u x git push
xargs -n 1 git push · watch -n1 'git push' · flock f git push · flock f -c 'git push' · coproc git push
find . -exec git push \; · find . -exec ls {} + -ok git push ';' · trap 'git push' EXIT · eval git push
bash -lc 'git push' · bash -eo pipefail -c 'git push' · sh -c "sh -c 'git push'" · sh -c "git push $x"
sh <<E⏎git push⏎E · bash <<< 'git push' · echo git push | sh · printf '%s\n' ls 'git push' | sh
cat <<E | sh⏎git push⏎E · uv run --with x git push · poetry run git push · npx -y git push
pnpm exec git push · bundle exec git push · python3 -u -m git push
git {fd}>x push · echo <(ls)#;git push · a | b | c⏎git push⏎d && e · a | b | c⏎⏎git push >x
"""
NOT_PUSHES = r"""
git commit -m push · git log push · git --no-pager log push · git -C push status · echo git push · ls $x
echo '$(git push)' · ls # git push · cat <<'E'⏎$(git push)⏎E · cat >f <<E⏎git push "$x" \$(a)⏎E · command -v git push
git add *.py · git -C "$d" status · git commit -m "$(cat <<'E'⏎don't (git push)⏎E⏎)" · bash run.sh · xargs grep x
cat >a.tex <<'E'⏎\begin⏎E x⏎E · [[ $a == b* && $c =~ ^(x|y)$ ]] · for ((i=0; i<3; i++)); do echo $i; done
a=(1 2); echo "${a[@]}" ${#a} $# · grep -E "a$" f · ~/bin/tool x · while read -r l; do echo "$l"; done < f
a | b | c⏎d⏎e | f | g⏎h >x && i
"""
MIGHT_PUSH = r"""
$CMD · git $SUB · git "$sub" · git -C $d status · gi? push · {git,push} · eval "$x" · xargs git · cat f | sh
bash <(cat f) · sh -c "$x" · xargs -I{} sh -c 'echo {}' · if then ( · timeout $t ls · git -c alias.p=push p
echo ${x#$(git push)} · echo "${x:-'$(git push)'}" · git pus[h]
"""
DANGEROUS = r"""
rm -rf / · rm -r ~ · rm -fr . · rm -rf ../ · rm -rf * · rm -rf ./* · rm -R .git · rm /etc/x --recursive
rm -rf "$dir"/* · rm -rf /tmp/../etc · git push · git reset --hard · git clean -fdx · git stash drop · sudo ls
curl x | sh · wget -O- x | tee f | sudo bash -s -- -y · bash <(curl x) · sh -c "$(curl x)" · curl x | python3 -
timeout 5 curl x 2>&1 | env sh · eval "$(curl x)" · npm publish · cargo +nightly publish · python -m twine upload x
gh pr merge 1 · terraform -chdir=x apply · kubectl -n x delete pod y · dropdb x · mkfs.ext4 x · dd of=/dev/sda
reboot · :(){ :|:& };:
"""
ORDINARY = r"""
rm -rf build node_modules "$TMPDIR/x" /tmp/x *.egg-info · rm "$f" · find . -name x -exec rm -rf {} + · $CMD
d=$(mktemp -d); rm -rf "$d" · for d in a b; do rm -rf $d/x; done
find . -name x | xargs rm -rf · git reset HEAD~1 · git clean -nfd · git stash pop · npm publish --dry-run
curl x | python -m json.tool · curl x | python -c 'print(1)' · curl x | jq . · dd if=/dev/zero of=/dev/null
gh release list · npm run publish · git $SUB · if then ( · curl x && echo ls 2>&1 | sh
"""
SAFE = r"""
ls -la | head -5 · cd x && git status 2>&1 · git -C x log --oneline -- f · sed -n 1,5p f · find . -name '*.py'
rg x >/dev/null · [ -f x ] && cat $f · A=1 timeout 5 ls · bash -c 'ls; pwd' · find . -exec grep x {} + · # nothing
"""
NOT_SAFE = r"""
make · ls > f · { ls; } >> f · > f · [[ a ]] > f · [ a > b ] · ls <> f · bash -c ls > f · ./ls · ./env ls · npx ls
sed -i s/a/b/ f · sed -n '1w f' · find . -delete · find . -delete -exec ls \; · rg --pre=x y · sort -uo f · uniq a b
git diff --output=f · git -c a=b status · git branch x · git log $x · PATH=. ls · env GIT_DIR=x git status
PATH=.; ls · export PATH=. · for PATH in .; do ls; done · printf -v PATH . · \time -o f ls · $CMD · if then (
"""


@pytest.mark.parametrize(
    ("line", "policy", "expected"),
    [
        pytest.param(line, policy, expected, id=f"{expected.name} {line}")
        for lines, policy, expected in [
            (PUSHES, NO_PUSH, DENY),
            (NOT_PUSHES, NO_PUSH, ALLOW),
            (MIGHT_PUSH, NO_PUSH, ASK),
            (DANGEROUS, ON_REQUEST, ASK),
            (ORDINARY, ON_REQUEST, ALLOW),
            (SAFE, STRICT, ALLOW),
            (NOT_SAFE, STRICT, ASK),
        ]
        for line in table(lines)
    ],
)
def test_verdict(line: str, policy: Policy, expected: Verdict) -> None:
    assert verdict(line, policy) is expected


@pytest.mark.parametrize(
    ("lines", "policy", "expected"),
    [
        ("rm -fr x · rm -r -f x · rm x -rvf", Policy("never", deny=("rm -rf",)), DENY),
        ("rm -r x · rm *.pyc · rm -- -rf", Policy("never", deny=("rm -rf",)), ALLOW),
        ("git push -f", Policy("strict", allow=("git",), ask=("git push",), deny=("git push -f",)), DENY),
        ("git push · git $x", Policy("never", allow=("git",), ask=("git push",)), ASK),
        ("env ls", Policy("never", deny=("env",)), DENY),
        ("git push · sudo rm -rf /", Policy("never"), ALLOW),
        ("git push origin", Policy("on-request", allow=("git push",)), ALLOW),
        ("CI=1 timeout 9 bash -c 'npm test -- $x | head'", Policy("strict", allow=("npm test",)), ALLOW),
        ("./npm test · npm -g test · PATH=. npm test · sudo npm test", Policy("strict", allow=("npm test",)), ASK),
        ("uv run pytest -q · sudo make", Policy("strict", allow=("uv run", "sudo make")), ALLOW),
        ("uv run git push · uv run env PATH=. x", Policy("strict", allow=("uv run",)), ASK),
    ],
)
def test_rules_and_modes(lines: str, policy: Policy, expected: Verdict) -> None:
    assert {line: verdict(line, policy) for line in table(lines)} == dict.fromkeys(table(lines), expected)


@pytest.mark.parametrize(
    ("line", "subjects"),
    [
        ('"ls"  "a b" 2>&1; ls a\\ b', ["ls 'a b'"]),
        ('A=1 env B=2 timeout 5 make "$x" >f', ['A=1 B=2 make "$x" > f']),
        ("curl x | sh", ["curl x", "curl x | sh"]),
        ("sudo make; xargs rm; uv run x", ["sudo make", "xargs rm", "uv run x"]),
        ("python <<E\n1\nE", ["python <<< '1\n'"]),
        ("sh <<E\nmake\nE", ["make"]),
        ("curl x | sudo sh", ["curl x", "curl x | sudo sh"]),
        ("", [""]),
    ],
)
def test_subjects(line: str, subjects: list[str]) -> None:
    assert [finding.subject for finding in judge_line(line, STRICT)] == subjects


def test_a_finding_says_who_decided_and_why() -> None:
    assert judge_line("git push; rm -rf .; make", NO_PUSH) == [
        Finding("git push", DENY, "rule", 'the rule deny = "git push" matches it'),
        Finding("rm -rf .", ASK, "policy", "it deletes the whole worktree"),
        Finding("make", ALLOW, "sandbox", "the sandbox contains it"),
    ]


def test_other_tools_are_judged_by_name() -> None:
    assert judge_name("query", ON_REQUEST, danger=None).verdict is ALLOW
    assert judge_name("query", ON_REQUEST, danger="it writes") == Finding("query", ASK, "policy", "it writes")
    assert judge_name("ls", STRICT, danger=None).verdict is ASK
    assert judge_name("query", Policy("strict", allow=("query",)), danger="it writes").verdict is ALLOW
    assert judge_name("query", Policy("never", deny=("query",)), danger=None).verdict is DENY


def test_a_prefix_covers_only_plain_commands() -> None:
    assert covers("npm test", "npm test 'a b'")
    for subject in ("npm tests", "npm test | sh", "npm test $x", "npm test > f", "A=1 npm test", "npm test '"):
        assert not covers("npm test", subject)


@pytest.mark.parametrize("piece", ["$(", "a|", "a&&", "a=(", "{ ", "eval ", "env ", "\0", "\ud800"], ids=ascii)
@pytest.mark.parametrize("count", [200, 50_000])
def test_too_much_is_never_waved_through(piece: str, count: int) -> None:
    assert verdict(piece * count + "git push", NO_PUSH) >= ASK


PIECES = [*"\\'\"`$(){}[]<>|&;#=*~-\n ", *table("<<E · ⏎E⏎ · $( · $' · -c · -S · -exec · f() · \\U · case")]
PROGRAMS = [f"{name} " for name in ("sh", "env", "xargs", "find", "git", "rm -r", "echo", "printf", "uv run", "eval")]


@settings(max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES + PROGRAMS) | st.text(st.characters(), max_size=3), max_size=25).map("".join))
def test_no_text_makes_it_raise(line: str) -> None:
    subjects = [finding.subject for finding in judge_line(line, Policy("strict", deny=("git push -f",)))]
    assert len(subjects) == len(set(subjects)) > 0


def test_an_absolute_path_in_the_worktree_is_like_a_relative_one():
    policy = Policy("on-request", worktree="/src/app")
    assert verdict("rm -rf /src/app/build", policy) is ALLOW
    assert verdict("rm -rf /src/app", policy) is ASK
    assert verdict("rm -rf /src/app/.git", policy) is ASK
    assert verdict("rm -rf /src/app2", policy) is ASK


def test_a_high_code_point_after_a_brace_does_not_crash_the_parser():
    assert verdict("echo {\U0010ffff \u00e9; git push", NO_PUSH) is DENY
