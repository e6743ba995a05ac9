"""Driving a session from outside its supervisor. The command line, the interface and `ramet mcp` all use this.

`jobs` describes what can be asked for. `starting`, `decisions` and `delivery` do it in the calling process, as the
command line wants. `processes` has the same functions run in a process of their own, whose entry is `job_runner`.
`blocking` and `asynchronous` are the Python API.
"""
