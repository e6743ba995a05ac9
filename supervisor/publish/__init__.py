"""Pushing work and opening pull requests. Credentials stay outside every sandbox.

- `proposals.py` holds what `ramet pr` prepares and sends. `client/proposing.py` takes those steps.
- `unpushed.py` warns of the commits of the user that would go out with the work.
- `parts.py` names the parts of `--split`. `owner_groups.py` divides files by what `codeowners.py` reads.
- `per_task.py` is `--pr-each`, which opens one pull request for each task. `task_branch.py` takes its steps on the
  remote, `branches.py` names the branches, and `task_commit.py` shapes the commits.
- `survey.py` looks at the pull requests of earlier runs. With `--pr-update`, `needs.py` decides what each one needs,
  from the `marks.py` that those runs left. `material.py` tells the agent, and `replies.py` the reviewers.
- `remote_history.py` fetches a branch that is open, `following.py` notices that someone has pushed to it, and
  `tended_commit.py` builds on it.
- `description.py` writes the title and the body, with `review_notes.py` and `template.py`. `pasted.py` and `prose.py`
  make an agent's words fit to be published. `edits.py` keeps what the user makes of it all.
- `route.py` chooses the remote and the upstream, `remote.py` runs `git push` and `gh`, and `refusals.py` reads a no.
- `gh_program.py` runs `gh`, and waits as `rate_limits.py` says. Through `github_api.py`, the modules `pull_history.py`,
  `remarks.py` and `failed_checks.py` read the records that `github_records.py` defines.
"""
