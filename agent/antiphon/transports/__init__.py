"""Each transport joins its wire to a call."""
