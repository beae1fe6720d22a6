"""VibeVoice-Realtime: a language model that reads five text tokens, then draws six frames of speech."""
