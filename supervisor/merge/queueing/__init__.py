"""The merge queues. `queue.py` explains how one works, and a task is merged in `Lander._land`, in `lander.py`.

- `queues.py` hands finished work to the queue of its line.
- `queue.py` keeps that queue at work for as long as something waits in `waiting.py`.
- `intake.py` takes the work onto a stack, and `stacks.py` keeps the commits of stacks.
- `judge.py` asks `planner/` what to do with the stack.
- `runs.py` carries out the runs that the planner asks for, under the line's `criteria.py`.
- `lander.py` moves the line to a stack that has passed.
- `tip.py` says what the check makes of the line's tip.
- `progress.py` tells `ps` what a queue is doing.
"""
