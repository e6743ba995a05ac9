"""A copy of a session, from which another clone on another machine can go on.

- `layout.py` says what a checkpoint's folder holds, and which session may write there.
- `writing.py` keeps the copy current while the session runs.
- `restoring.py` makes a copy into a stored session of this clone.
"""
