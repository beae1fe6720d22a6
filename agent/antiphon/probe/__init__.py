"""A headless caller that measures an agent from outside."""
