"""Pushing work and opening pull requests. Credentials stay outside every sandbox.

- `result.py` is `ramet pr`, which opens one pull request for the result branch.
- `per_task.py` is `--pr-each`, which opens one for each task.
- `remote.py` runs `git push` and `gh` for both.
"""
