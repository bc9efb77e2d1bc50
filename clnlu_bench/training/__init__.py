"""The one Avalanche template, and the base class of strategies."""
