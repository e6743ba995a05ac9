"""A stand-in for `gh` and for GitHub behind it, as strict as gh and GitHub's documentation.

`program.py` is the command, `pr.py` is `gh pr`, and `api.py` is `gh api`. `graphql.py` answers queries from the objects
in `objects.py`, and `store.py` keeps it all in files. They import only the standard library, so that a call is quick.
"""
