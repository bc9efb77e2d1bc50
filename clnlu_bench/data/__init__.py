"""Utterances, pinned sources and file readers."""
