"""What tillwatch found, for people to read."""
