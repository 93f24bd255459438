"""Where samples come from: devices, files and a simulated room."""
