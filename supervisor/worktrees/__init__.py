"""Workspaces: a worktree, its private git directory, and the sandboxed worker inside."""
