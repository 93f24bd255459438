"""Identify a room's or a device's echo path, live or from recordings."""
