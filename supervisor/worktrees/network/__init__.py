"""The ways out of a sandbox's private network. All lead through the supervisor."""
