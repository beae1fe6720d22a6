"""From a stream of text to audio: speakable text, windows and voices."""
