"""The files from which scripts and CI services read how the tasks went."""
