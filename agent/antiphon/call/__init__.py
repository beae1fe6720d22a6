"""One conversation: turn taking, replies and their timing."""
