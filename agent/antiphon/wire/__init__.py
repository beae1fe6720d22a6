"""What both ends of a call need: the WebRTC peer and the Realtime events."""
