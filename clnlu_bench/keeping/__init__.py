"""Keeps a model up to date: `train`, `update`, `predict` and `evaluate`."""
