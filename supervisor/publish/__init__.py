"""Pushing work and opening pull requests. Credentials stay outside every sandbox.

- `proposals.py` holds what `ramet pr` prepares and sends. `client/proposing.py` takes those steps.
- `unpushed.py` warns of the commits of the user that would go out with the work.
- `parts.py` names the parts of `--split`. `owner_groups.py` divides files by what `codeowners.py` reads.
- `per_task.py` is `--pr-each`, which opens one pull request for each task. `task_commit.py` shapes its commits.
- `description.py` writes the title and the body, with `review_notes.py` and `template.py`. `pasted.py` and `prose.py`
  make an agent's words fit to be published. `edits.py` keeps what the user makes of it all.
- `route.py` chooses the remote and the upstream, `remote.py` runs `git push` and `gh`, and `refusals.py` reads a no.
- `gh_program.py` runs `gh`, and waits as `rate_limits.py` says. Through `github_api.py`, the modules `pull_history.py`,
  `remarks.py` and `failed_checks.py` read the records that `github_records.py` defines.
"""
