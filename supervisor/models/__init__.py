"""Model calls. Keys stay in this package."""
