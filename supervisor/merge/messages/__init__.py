"""The parts of a commit's message. `../commit_messages.py` puts them together.

- `description.py` holds what is said about a change, and keeps it fit to be pushed.
- `style.py` reads the style of the repository's log.
- `form.py` gives a description that style, the template `commit_message` and Ramet's trailers.
- `rounds.py` says what the log alone knows about one round of a task's work.
- `own_commits.py` reads the commits that a task made, and the files that it changed.
- `one_task.py` describes one task's own work, and `many_tasks.py` that of several.
"""
