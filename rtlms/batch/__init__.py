"""A whole folder of recordings: pairing its files, replaying them in parallel, and one table."""
