"""From the caller's audio to words: voice activity, segments and transcripts."""
