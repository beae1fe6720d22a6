"""The one exception that users are meant to read."""

import contextlib
from collections.abc import Iterator

from antiphon.paths import cache_folder


class AntiphonError(Exception):
    """A fault that the user can mend. The message is one line: the cause, then the remedy."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0][:300].rstrip(".")


@contextlib.contextmanager
def loading(name: object) -> Iterator[None]:
    """A model's files can be wrong in more ways than its loader foresees."""
    try:
        yield
    except AntiphonError:
        raise
    except Exception as error:
        raise AntiphonError(
            f"Can't load {name} ({type(error).__name__}: {first_line(error)}). "
            f"Choose another model, or if it has worked before, delete {cache_folder()}."
        ) from error
