"""The one exception that users are meant to read."""


class AntiphonError(Exception):
    """A fault that the user can mend. The message is one line: the cause, then the remedy."""
