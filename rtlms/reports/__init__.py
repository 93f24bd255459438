"""Pages, exports and the wording that the terminal and the window share."""
