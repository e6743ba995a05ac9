"""Merging saved work, and bringing the result to the user's branch.

A task is merged in `Queue._merge_batch`, in `queue.py`. Its work passes through the files in this order:

- `commit_messages.py` writes the message of the commit that saves the work, and of each later commit.
- `markers.py` and `protected.py` tell the gates whether it adds conflict markers or changes protected files.
- `queues.py` hands it to the merge queue of its line.
- `queue.py` gathers it into a batch, and decides whether it is merged or refused. The next files serve it.
- `stacking.py` makes its merge commit, in `merge_onto`.
- `drivers.py` runs the user's merge drivers for that commit, in a sandbox.
- `combining.py` and `insertions.py` keep the lines that both sides have inserted into a changelog.
- `generated.py` says which generated files must be made again for that commit.
- `checks.py` runs the user's check on the batch.
- `bisect.py` finds the first bad merge if the check fails.
- `refusal.py` says why work was not merged, and which repair could help.
- `drafts.py` and `labels.py` set a conflict before its agent, and `hunks.py` and `other_side.py` describe it.
- `lines.py` moves the line and the result branch to the merged work, in `Lines.move`.
- `result_branch.py` notices what the user has done to the result branch since.
- `apply.py` tells whether the user's checkout has the result, or needs a sync first.
- `applying.py` brings the result into the user's checkout when the user asks for it.
"""
