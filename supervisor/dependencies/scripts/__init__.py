"""Programs that the project's own Python runs in an install's sandbox. They must work with Python 3.8."""
