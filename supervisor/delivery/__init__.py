"""Handing over a chosen set of tasks in a chosen shape. The lines and the result branch stay as they are.

- `pieces.py` takes the result apart into the changes that each task made.
- `contents.py` holds what is to be delivered: some pieces, and a commit of them on which the check has passed.
- `shape.py` says which history they are to have. A shape never changes the tree, so the verdict holds.
- `making.py` makes the commit that is handed over, and its record.
- `received.py` finds what a branch has already, on which the next delivery builds.
- `reshaping.py` writes that history: `rewriting.py` keeps the merges, and `straightening.py` lays out a commit for each
  task, by replaying `changes.py` on the trees of `files.py`.
- `selecting.py` finds the pieces that some ids stand for, and `rebuilding.py` merges them without the rest.
- `refusals.py` and `dependence.py` say which work cannot do without what was left out.
- `by_tasks.py` and `by_files.py` divide work for `pr --split`, and `groups.py` keeps what belongs together.
- `reverts.py` words the commit that takes dropped work out.
"""
