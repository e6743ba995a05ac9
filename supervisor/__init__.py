"""The trusted side: it holds the keys, the logs and the repository, and decides what each child may do."""
