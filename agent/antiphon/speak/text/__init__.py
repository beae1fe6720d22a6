"""From text as it is written to text as it is said."""
