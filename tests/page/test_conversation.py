"""Whole conversations with the real default models."""

import re

from playwright.async_api import expect


def mentioning(word):
    return re.compile(word, re.IGNORECASE)


async def test_two_spoken_turns_where_the_second_depends_on_the_first(caller):
    await caller.call()

    assert "paris" in await caller.hear_reply(caller.speak("What is the capital of France?"))
    assert "french" in await caller.hear_reply(caller.speak("Which language do people speak there?"))

    await expect(caller.said).to_have_text([mentioning("france"), mentioning("language")])
    await expect(caller.replies).to_have_text([mentioning("paris"), mentioning("french")])
    await expect(caller.page.locator("#turns .label")).to_have_text(["Turn 2", "Turn 1"])
    await expect(caller.page.locator("#stages dd")).to_have_text([re.compile(r"^\d+ ms$")] * 7)
    assert "paris" not in (await caller.page.evaluate("JSON.stringify(localStorage)")).lower()

    await caller.button("Hang up").click()
    await expect(caller.button("Call")).to_be_visible()
    assert await caller.page.evaluate("spy.microphones.every(track => track.readyState === 'ended')")


async def test_the_picture_shows_the_caller_above_the_line_and_the_agent_below(caller):
    above, below = "spy.painted(0, 0.4)", "spy.painted(0.6, 1)"
    await caller.call()
    assert not await caller.page.evaluate(f"{above} || {below}")

    await caller.speak("Hello there.")

    assert await caller.until(above)
    assert await caller.until(below)


async def test_typing_starts_a_call_without_the_microphone_which_can_join_later(caller):
    await caller.type("What is the capital of Italy?")

    await expect(caller.said).to_have_text(["What is the capital of Italy?"])
    await expect(caller.replies).to_have_text([mentioning("rome")])
    await expect(caller.notice).to_have_count(0)
    assert await caller.page.evaluate("spy.microphones.length") == 0

    await caller.button("Use microphone").click()
    await expect(caller.status).to_have_text("Listening")
    assert await caller.is_sending_sound()


async def test_typing_over_a_reply_cuts_it_short(caller):
    await caller.type("Tell me a long story about a lighthouse.")
    await caller.event("response.output_audio_transcript.delta")

    await caller.type("What is the capital of Italy?")

    await expect(caller.page.locator("#lines .assistant[data-state=cut]")).to_have_count(1)
    await expect(caller.page.locator("#lines .assistant")).to_have_count(2)
    await expect(caller.notice).to_have_count(0)


async def test_push_to_talk_by_keyboard_answers_only_once_the_key_is_let_go(caller):
    await caller.page.get_by_role("switch").check()
    await caller.call()
    await expect(caller.button("Hold to talk")).to_be_focused()
    assert not await caller.is_sending_sound()

    await caller.page.keyboard.down("Space")
    await caller.speak("What is the capital of France?")
    await expect(caller.page.locator("#lines .user")).to_contain_text(mentioning("france"))
    assert not await caller.page.evaluate("spy.received.some(event => event.type === 'response.created')")
    await caller.page.keyboard.up("Space")

    await expect(caller.replies).to_have_text([mentioning("paris")])
    assert not await caller.is_sending_sound()


async def test_push_to_talk_by_pointer_says_when_it_heard_no_words(caller):
    await caller.call()
    await caller.page.get_by_role("switch").check()

    await caller.button("Hold to talk").hover()
    await caller.page.mouse.down()
    assert await caller.is_sending_sound()
    await caller.page.mouse.move(0, 0)
    await caller.page.mouse.up()

    await expect(caller.notice).to_contain_text("No words were heard")
    await expect(caller.status).to_have_text("Hold to talk")
    assert "response.create" not in await caller.sent()


async def test_mute_holds_across_a_change_of_microphone(caller):
    await caller.call()

    await caller.button("Mute").click()
    assert not await caller.is_sending_sound()
    await caller.field("Microphone").select_option(index=1)
    await expect(caller.status).to_have_text("Muted")
    assert not await caller.is_sending_sound()

    await caller.button("Unmute").click()
    assert await caller.is_sending_sound()
