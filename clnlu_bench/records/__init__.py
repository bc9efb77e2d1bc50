"""What a cell leaves behind: schema, store and verification."""
