"""The tools that agents can call.

A tool is one `Tool` entry beside its code, in any module of this package. `definition.py` says what an entry holds,
and `table.py` collects the entries. `agents/toolbox.py` carries out the calls.
"""
