"""The terminal interface: a client that reads a session's log and writes to its control socket.

Text from users and agents reaches a widget only as Rich `Text` or as parsed Markdown, and so is never read as markup.
"""
