"""A self-hosted, full-duplex voice agent."""
