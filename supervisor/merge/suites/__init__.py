"""Running the user's check so that Ramet learns which tests failed, and running only some of its tests."""
