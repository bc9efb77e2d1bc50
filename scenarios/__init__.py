"""The built-in scenarios, one file a family."""
