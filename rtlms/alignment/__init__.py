"""Bulk delay and clock drift between the reference and the microphones."""
