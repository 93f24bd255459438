"""The papers' experiments, the transient model, and comparisons on the user's own signals."""
