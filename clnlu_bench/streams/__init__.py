"""Ways to cut utterances into experiences."""
