"""What the window knows and does, without widgets: the run, its settings, and the scene."""
