"""Samples and time: PCM, resampling, codecs, the jitter buffer and playout."""
