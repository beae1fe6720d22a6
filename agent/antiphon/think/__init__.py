"""From a conversation to a stream of text: the LLM back ends."""
