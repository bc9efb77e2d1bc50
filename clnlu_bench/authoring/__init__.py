"""Help for a strategy's author: a file to start from, a check, and tuning."""
