"""The papers' filters, and the kernel that they share."""
