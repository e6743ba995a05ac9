"""`ramet init`: trying what `detection` proposes, and writing the settings that came of it."""
