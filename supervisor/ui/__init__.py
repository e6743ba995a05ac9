"""The terminal interface: a client that reads a session's log and writes to its control socket.

`app` turns keys and typed text into `commands`. Those act on the session through `link`, in the threads of
`background`. `main_view` draws what the link has read, ten times a second.

Text from users and agents reaches a widget only as Rich `Text` or as parsed Markdown, and so is never read as markup.
"""
