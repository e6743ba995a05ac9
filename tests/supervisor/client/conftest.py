import os

import pytest


@pytest.fixture
def here(project, monkeypatch):
    """The project, with this process in its environment, as a user's script would be."""
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    return project
