"""What the user should know about a stream, in plain words and with the remedy."""
