"""A copy of a session, from which another clone on another machine can go on."""
