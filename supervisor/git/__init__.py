"""The supervisor's use of git, always on the user's repository and never on a child's."""
