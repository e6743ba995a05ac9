"""The socket through which other terminals steer a session."""
