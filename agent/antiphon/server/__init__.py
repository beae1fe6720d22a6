"""The HTTP side: routes, access, admission and metrics."""
