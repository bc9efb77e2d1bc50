"""Scores from predictions, and metrics from the score matrix."""
