"""The plots. Each view draws a `Scene` and keeps no data of its own."""
