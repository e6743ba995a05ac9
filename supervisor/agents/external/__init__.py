"""Other vendors' agents as children: how each is set up and spoken to, and how it reaches its model."""
