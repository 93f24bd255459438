"""Keeps the filter on the echo, and hands out an `Interval` for each 100 ms."""
