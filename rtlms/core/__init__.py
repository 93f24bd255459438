"""The parts of the identifier. They know nothing of threads, files or windows."""
