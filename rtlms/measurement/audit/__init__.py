"""The audit of the user's own canceller, from its output and what we know of the echo."""
