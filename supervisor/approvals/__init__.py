"""Deciding which tool calls run, and asking the user about the rest."""
