"""Where frames come from: files, a device or a simulated room."""
