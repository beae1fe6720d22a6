import pytest

from antiphon.speak.catalogue import DEFAULT_VOICE, load_voice


@pytest.fixture(scope="session")
def voice():
    return load_voice(DEFAULT_VOICE)
