"""A self-hosted, full-duplex voice agent."""

from typing import Any

from antiphon.errors import AntiphonError

__all__ = ["AntiphonError", "serve"]


def serve(**settings: Any) -> None:
    """Load the models and take calls until interrupted. It takes the options of `antiphon serve`.

    `llm` may also be an async generator function from messages to text, and `turn_detector` a function
    from a pause to a wait.
    """
    # Imported here, so that `import antiphon` costs nothing.
    from antiphon.server.run import run
    from antiphon.settings import read_settings

    run(read_settings(**settings))
