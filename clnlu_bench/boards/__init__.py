"""From a `board.toml` to cells, for running and reporting alike, and the gate to `leaderboards/`."""
