"""Boards and their published records."""
