"""Merging saved work, and bringing the result to the user's branch.

A task is merged in `Lander._land`, in `queueing/lander.py`. Its work passes through the files in this order:

- `commit_messages.py` writes the message of the commit that saves the work, and of each later commit.
  `messages/` holds its parts.
- `markers.py` and `protected.py` tell the gates whether it adds conflict markers or changes protected files.
- `weakened.py` finds changes that may weaken the check, for the auditor and for a pull request.
- `queueing/` stacks it with other work, and decides whether it is merged or refused. The next files serve that.
- `stacking.py` makes its merge commit, in `merge_onto`.
- `drivers.py` runs the user's merge drivers for that commit, in a sandbox.
- `combining.py` and `insertions.py` keep the lines that both sides have inserted into a changelog.
- `generated.py` says which generated files must be made again for that commit.
- `checks.py` runs the user's check on the stack, and `suites/` finds out which tests failed.
- `base_build.py` runs the base's check early, if children and checks are to start from its build.
- `baseline.py` says which tests fail without the work, and `flakes.py` which fail by chance.
- `refusal.py` says why work was not merged, and which repair could help.
- `drafts.py` and `labels.py` set a conflict before its agent, and `hunks.py` and `other_side.py` describe it.
- `restacking.py` deals with a repair that builds on work which has not landed yet.
- `lines.py` moves the line and the result branch to the merged work, in `Lines.move`.
- `saved_refs.py` makes refs again that the user has deleted, and `rewinding.py` serves `resume --check`.
- `result_branch.py` notices what the user has done to the result branch since.
- `apply.py` tells whether the user's checkout has the result, or needs a sync first.
- `applying.py` brings the result into the user's checkout when the user asks for it, and `working_files.py` merges
  it with uncommitted edits. `applied.py` holds the request and the outcome.
- `receipts.py` notes what each apply did, and `undoing.py` takes the last one back.
"""
