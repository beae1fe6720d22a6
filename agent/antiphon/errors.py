"""The one exception that users are meant to read."""


class AntiphonError(Exception):
    """A fault that the user can mend. The message is one line: the cause, then the remedy."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0][:300].rstrip(".")
