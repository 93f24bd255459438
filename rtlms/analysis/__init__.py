"""What the signals and the identified path say."""
