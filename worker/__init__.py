"""What runs inside the sandbox. Small, synchronous, and limited to the standard library and `ipc`."""
