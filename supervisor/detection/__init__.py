"""What a project's files say about how it is tested, for `ramet init`. Nothing here runs a command of the project."""
