"""What a tree declares that it depends on, and how that is installed. Nothing here runs an installer."""
