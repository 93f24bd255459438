"""What a whole run says, gathered from its intervals in flat memory."""
