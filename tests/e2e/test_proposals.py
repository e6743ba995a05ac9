"""What a pull request says, how the user reads and edits it, and where it goes."""

import os
import signal
import subprocess

import pytest

from ramet.supervisor import BadInput, BlockingClient
from support.deliveries import commits, name_the_user, tree
from support.github import GitHub
from support.people import needs
from support.standin import WAIT, call, shell, spawn, write

pytestmark = [pytest.mark.any_worktree, pytest.mark.slow]

PASTED = "ERROR upload of the invoice for customer 4711 was cut off by billing-primary"
DEMAND_SIGNATURES = """while read old new ref; do
    for commit in $(git rev-list $new --not --all); do
        git cat-file commit $commit | grep -q '^gpgsig' || { echo "Commits must have verified signatures."; exit 1; }
    done
done"""


def set_up_signing(project):
    key = project.top / "key"
    subprocess.run([needs("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    name_the_user(project)
    project.git("config", "gpg.format", "ssh")
    project.git("config", "user.signingkey", str(key))


def test_a_dry_run_describes_the_change_in_the_template_and_quotes_no_paste(project, model):
    project.commit({".github/PULL_REQUEST_TEMPLATE.md": "## Summary\r\n\r\n## Test plan\r\n- [ ] By hand\r\n"})
    project.commit({"tests/test_old.py": "def test_old():\n    assert True\n"})
    prompt = f"Look into this:\n{PASTED}\n"
    model.script(
        prompt,
        spawn("retry"),
        WAIT,
        write("settings.py", ""),
        call("describe_change", subject="Retry uploads", body=f'Slow links gave "{PASTED}". Fixes #7, @ada.'),
        "All done. You need to set UPLOAD_TRIES before deploying. Please let me know what you think.",
    )
    model.script(
        "retry",
        shell("touch upload.py; rm tests/test_old.py"),
        call("describe_change", subject="Add a loop of tries", review="The delay has <b>no</b> upper bound."),
        f"You should read this: {PASTED}",
    )
    assert project.ramet("run", prompt, "--check=test -e README.md").code == 0

    (pull,) = project.ramet("pr", "--dry-run", "--json").json["pull_requests"]
    summary, plan = pull["body"].split("## Test plan")
    assert pull["title"] == "Retry uploads"
    assert "`upload.py`" in summary
    assert 'Slow links gave "\\[…\\]". Fixes `#7`, `@ada`.' in summary
    assert f"`test -e README.md` passed on exactly these files (tree `{tree(project, pull['commit'])[:12]}`)" in plan
    assert "- [ ] By hand" in plan
    assert "Note from `retry`: The delay has `<b>no</b>` upper bound." in plan
    assert "Reported by `lead`: You need to set UPLOAD_TRIES before deploying.\n" in plan
    assert "`tests/test_old.py: deleted`" in plan
    assert "billing" not in pull["body"]
    assert pull["body"] in project.ramet("pr", "--dry-run").out


def test_a_fork_gets_signed_commits_and_its_upstream_the_request(project, monkeypatch):
    github = GitHub(project)
    upstream = github.make_fork()
    github.hook(DEMAND_SIGNATURES)
    set_up_signing(project)
    done = project.batch({"a": "touch a", "b": "touch b"}, history="tasks")
    branch = done.json["branch"]
    refused = project.ramet("pr")
    assert refused.code == 1
    assert "Commits must have verified signatures.\nRun it again with --sign." in refused.err

    body = project.top / "body"
    body.write_text("My words\n")
    with body.open() as piped:
        first = project.ramet("pr", "--sign", "--label=bug", "--body-file=-", "--json", stdin=piped).json
    (pull,) = github.pulls
    assert pull["repo"] == "github.example/team/app"
    assert pull["head"] == f"me:{branch}"
    assert pull["body"] == "My words\n"
    assert len(commits(project, f"main..{first['commit']}")) == 2
    assert project.git("-C", str(upstream), "branch", "--list", "ramet/*") == ""

    project.git("switch", "-q", branch)
    project.commit({"mine": ""})
    project.git("switch", "-q", "main")
    github.hook("true")
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    client = BlockingClient.attach(repository=project.root)
    (second,) = client.pr(sign=True, reviewers=["ada"])
    assert second.url == first["url"]
    assert not second.created
    assert github.git("rev-parse", f"{branch}~") == first["commit"]
    assert [(pull["labels"], pull["reviewers"]) for pull in github.pulls] == [(["bug"], ["ada"])]
    with pytest.raises(BadInput, match="is no history"):
        client.pr(history="squash")


def test_a_subset_keeps_its_branch_and_is_described_although_it_was_pushed_before(project):
    github = GitHub(project)
    done = project.batch({"a": "touch a", "ci": "mkdir .ci; touch .ci/run"}, check="true")
    failed = project.ramet("pr", "a", "--label=unheard-of")
    assert "'unheard-of' not found" in failed.err
    (branch,) = github.branches
    assert branch != done.json["branch"]
    (pull,) = project.ramet("pr", "a", "--json").json["pull_requests"]
    assert pull["branch"] == branch
    assert pull["title"] == "Run touch a"
    assert pull["tasks"] == ["a"]
    assert "1 file changed: `a`" in pull["body"]
    assert "`true` passed" in pull["body"]
    assert f"{branch} was pushed" in failed.err


def test_at_a_terminal_it_can_be_cancelled_or_edited_and_the_edit_outlives_a_failed_push(project):
    github = GitHub(project)
    project.batch({"a": "touch a"})
    project.git("config", "core.editor", "sed -i.old -e '1s/.*/My title/' -e 's/^## What changed/# Mine/'")

    def typing(keys):
        keyboard, terminal = os.openpty()
        try:
            os.write(keyboard, keys)
            return project.ramet("pr", stdin=terminal, stdout=terminal, stderr=terminal).code
        finally:
            os.close(keyboard)
            os.close(terminal)

    assert typing(b"\nc\n") == 1
    assert github.branches == set()
    hook = github.hook("exit 1")
    assert typing(b"e\ns\n") == 1
    hook.unlink()
    assert "as you edited them" in project.ramet("pr").err
    (pull,) = github.pulls
    assert pull["title"] == "My title"
    assert pull["body"].startswith("# Mine\n")


def test_pr_each_pushes_one_signed_commit_also_after_a_crash_and_builds_on_it(project, model):
    github = GitHub(project)
    github.make_fork()
    github.hook(DEMAND_SIGNATURES)
    set_up_signing(project)
    work = shell("touch a; git add a; git commit -qm One; touch b")
    model.script("Go", work, call("describe_change", subject="Add two files"), "Done.", write("c", ""), "Done.")
    file = project.task_file({"a": {"prompt": "Go"}, "idle": "hold idle"}, history="single", sign=True, signoff=True)
    killed = project.ramet("batch", file, "--pr-each", die_at=("push_started", "after"))
    assert killed.code == -signal.SIGKILL
    # A commit that was made again would now differ.
    project.git("config", "user.name", "Una Renamed")
    running = project.start("resume", "--json")
    running.reach("a", "merged")
    (branch,) = github.branches
    first = github.git("rev-parse", branch)
    assert {push["commit"] for push in project.events(running.session, "push_started")} == {first}
    assert commits(project, f"main..{first}") == [first]
    assert "Signed-off-by: Una User" in github.git("log", "-1", branch)
    assert [(pull["title"], pull["head"]) for pull in github.pulls] == [("Add two files", f"me:{branch}")]

    assert project.ramet("send", "--reopen", "a", "One more").code == 0
    project.release("idle")
    assert running.finish().code == 0
    assert github.git("rev-parse", f"{branch}~") == first
    assert github.git("diff", "--name-only", first, branch) == "c"


def test_pr_each_resumes_with_or_without_signatures_and_does_no_work_again(project):
    github = GitHub(project)
    github.hook(DEMAND_SIGNATURES)
    set_up_signing(project)
    refused = project.batch({"a": "touch a"}, "--pr-each", history="single")
    assert refused.code == 4, refused
    assert "Run `ramet resume` with --sign." in refused.json["reason"]

    project.git("config", "user.signingkey", "missing")
    unsigned = project.ramet("resume", "--sign", "--json")
    assert unsigned.code == 4, unsigned
    assert "pass --no-sign" in unsigned.json["reason"]
    assert "verified signatures" in project.ramet("resume", "--no-sign", "--json").json["reason"]

    project.git("config", "user.signingkey", str(project.top / "key"))
    done = project.ramet("resume", "--sign", "--json")
    assert done.code == 0, done
    assert len(github.pulls) == 1
    assert done.tasks["a"]["ref"] == refused.tasks["a"]["ref"]


def test_an_update_that_the_remote_wants_signed_is_made_again(project):
    github = GitHub(project)
    set_up_signing(project)
    project.write({"job.toml": '[[task]]\nid = "a"\ncommand = "touch a"\n'})
    assert project.ramet("batch", "job.toml", "--pr-each").code == 0
    github.hook(DEMAND_SIGNATURES)
    project.write({"job.toml": '[[task]]\nid = "a"\ncommand = "touch a b"\n'})
    refused = project.ramet("batch", "job.toml", "--pr-each", "--pr-update")
    assert refused.code == 4, refused
    done = project.ramet("resume", "--sign")
    assert done.code == 0, done
    (branch,) = github.branches
    assert github.git("diff", "--name-only", "main", branch).split() == ["a", "b"]


def test_what_a_lead_without_edits_of_its_own_reported_reaches_the_reviewer(project, model):
    model.script("Split it", spawn("part"), WAIT, "You need to raise the version before releasing.")
    model.script("part", write("part.py", ""), "Done.")
    assert project.ramet("run", "Split it").code == 0
    for names in ([], ["lead"]):
        (pull,) = project.ramet("pr", *names, "--dry-run", "--json").json["pull_requests"]
        assert "Reported by `lead`: You need to raise the version before releasing." in pull["body"]


def test_a_second_push_has_the_shape_and_the_signatures_of_the_first_and_says_if_nothing_is_new(project):
    github = GitHub(project)
    github.hook(DEMAND_SIGNATURES)
    set_up_signing(project)
    branch = project.batch({"a": "touch a", "b": "touch b"}).json["branch"]
    first = project.ramet("pr", "--history=tasks", "--sign", "--signoff", "--json").json["commit"]

    again = project.ramet("pr", "--history=merge")
    assert github.git("rev-parse", branch) == first
    assert f"{branch} on origin has all of this work already, so nothing was pushed." in again.err
    assert "Pushed" not in again.err

    assert project.ramet("drop", "b").code == 0
    later = project.ramet("pr")
    assert later.code == 0, later
    assert "As before on this branch: --history tasks --signoff --sign." in later.err
    assert "`ramet pr --dry-run` prints new ones" in later.err
    assert github.git("log", "-1", "--format=%P", branch) == first
    assert "Signed-off-by: Una User" in github.git("log", "-1", branch)


def test_the_reason_of_a_task_that_did_not_land_does_not_end_in_a_colon(project):
    project.batch({"a": "touch a", "wide": {"command": "touch b c", "paths": ["b"]}})
    assert "`wide`: it changes c, outside its paths\n" in project.ramet("pr", "--dry-run").out


def test_the_users_unpushed_commits_are_named_since_they_go_out_too_and_no_option_signs_them(project):
    github = GitHub(project)
    github.hook(DEMAND_SIGNATURES)
    set_up_signing(project)
    project.git("fetch", "-q", "origin")
    project.commit({"mine": ""})
    project.batch({"a": "touch a"})
    warning = 'This work is built on 1 commit that origin/main lacked when you last fetched: "A change by the user".'
    assert warning in project.ramet("pr", "--dry-run").err

    refused = project.ramet("pr", "--sign")
    assert refused.code == 1
    assert warning in refused.err
    assert "Run it again with --sign" not in refused.err
    assert "The new commits were made with --sign already." in refused.err

    github.hook("true")
    project.git("push", "-q", "origin", "main")
    assert "built on" not in project.ramet("pr").err
