"""From a board to cells, and from cells to records."""
