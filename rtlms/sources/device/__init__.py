"""A sound card as a source, run by PortAudio in a child process."""
