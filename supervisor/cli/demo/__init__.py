"""A small game, and a batch that builds six features of it at once."""
