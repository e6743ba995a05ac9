"""Confinement: a policy, its two back ends, the live probe, and the launch and kill of a process under it."""
