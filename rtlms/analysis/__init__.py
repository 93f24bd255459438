"""What an identified path says."""
