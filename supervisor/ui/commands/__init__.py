"""The slash commands. A key on the fleet or on the git panel runs one of these too."""
