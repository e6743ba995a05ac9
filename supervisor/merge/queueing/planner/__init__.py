"""Choosing a merge queue's next step from all that is known. Nothing here reads a clock, a file or a repository.

Theory of operation
-------------------

The planner thinks in stacks. A stack is a list of attempts, merged in that order. It begins with those that have
landed, so a result keeps its meaning when the line moves. A run is the check on a stack: the full check, or a subset
of its tests. The queue asks `plan` again after every change, so the planner remembers nothing, and a session that is
resumed goes on from its log.

Three rules decide, and all else only chooses what to try:

1. Work lands if a full run has passed on a stack that is the line with just that work on top.
2. Work is blamed if it fails alone on a tip of the line, again and again on that one stack, and another run passes in
   between. That run is the control: it shows that the check can pass at this time.
3. If a tip itself keeps failing, nothing can be told.

- `facts.py` holds what the planner is told, and what it answers.
- `search.py` narrows failed runs down to suspects, by groups and then by prefixes.
- `cases.py` does that with the failed tests alone, where a run has named them.
- `blame.py` holds rules 2 and 3.
- `plan.py` holds rule 1, and shares out the slots.
"""
