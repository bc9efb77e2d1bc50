"""The built-in strategies, one file a method."""
