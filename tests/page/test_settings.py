from playwright.async_api import expect

PIRATE = "You are a pirate."
OTHER_VOICE = "en_US-kristin-medium"


async def test_instructions_apply_during_a_call_and_are_remembered_for_the_next(caller):
    instructions = caller.field("Instructions")
    default = await instructions.input_value()
    await caller.call()

    await instructions.fill(PIRATE)
    await instructions.blur()
    await expect(caller.page.get_by_role("status")).to_have_text("Applied to this call")
    assert (await caller.event("session.updated"))["session"]["instructions"] == PIRATE

    await caller.page.reload()
    await expect(instructions).to_have_value(PIRATE)
    await caller.call()
    assert (await caller.event("session.created"))["session"]["instructions"] == PIRATE

    await caller.button("Restore default").click()
    await expect(instructions).to_have_value(default)
    assert (await caller.event("session.updated"))["session"]["instructions"] == default


async def test_a_voice_applies_during_a_call_and_is_remembered_for_the_next(caller):
    await caller.call()

    await caller.field("Voice").select_option(OTHER_VOICE)
    await expect(caller.page.locator("#model-voice")).to_have_text(OTHER_VOICE)
    await expect(caller.page.get_by_role("status")).to_have_text("Applied to this call")

    await caller.page.reload()
    await expect(caller.field("Voice")).to_have_value(OTHER_VOICE)
    await caller.call()
    assert (await caller.event("session.created"))["session"]["audio"]["output"]["voice"] == OTHER_VOICE


async def test_a_voice_that_the_server_refuses_gives_way_to_the_one_in_use(caller):
    info = await (await caller.page.request.get(caller.origin + "antiphon/info")).json()
    default = info["models"]["voice"]
    info["voices"].append({"name": "withdrawn", "language": "en", "engine": "piper"})
    await caller.page.route("**/antiphon/info", lambda route: route.fulfill(json=info))
    voice = caller.field("Voice")
    await caller.page.reload()
    await expect(voice).to_be_enabled()
    await caller.call()

    await voice.select_option("withdrawn")

    await expect(caller.notice).to_contain_text("withdrawn")
    await expect(voice).to_have_value(default)
    await expect(caller.page.locator(".models dd")).to_have_text(
        [info["models"][stage] for stage in ("stt", "llm", "voice")]
    )


async def test_remembered_choices_that_no_longer_exist_give_way_to_the_defaults(caller):
    default = await caller.field("Voice").input_value()
    stale = '{"voice": "withdrawn", "microphone": "unplugged"}'
    await caller.page.evaluate("stale => localStorage.setItem('antiphon.settings', stale)", stale)
    await caller.page.reload()

    await expect(caller.field("Voice")).to_have_value(default)
    await caller.call()
    await expect(caller.status).to_have_text("Listening")
