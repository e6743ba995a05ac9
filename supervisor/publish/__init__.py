"""Pushing work and opening pull requests. Credentials stay outside every sandbox."""
