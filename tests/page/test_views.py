"""What the page shows for scripted events, on a real call in which nobody speaks."""

from playwright.async_api import expect

MARKUP = "<img src=x onerror=alert(1)><b>bold</b> &amp;"


async def user_said(caller, item_id, text):
    kind = "conversation.item.input_audio_transcription.completed"
    await caller.deliver(kind, item_id=item_id, transcript=text)


async def reply_began(caller, name, wait_ms, spoken=True):
    stages = {"wait": wait_ms, "stt": 0, "llm": 0, "tts": 0, "playout": 0}
    await caller.deliver("response.output_item.added", response_id=f"resp_{name}", item={"id": name})
    await caller.deliver("antiphon.timing", response_id=f"resp_{name}", spoken=spoken, stages_ms=stages)


async def reply_ended(caller, name, text, status="completed"):
    item = {"id": name, "role": "assistant", "content": [{"type": "output_audio", "transcript": text}]}
    await caller.deliver("response.done", response={"status": status, "output": [item]})


async def test_markup_from_anyone_stays_text(caller):
    await caller.call()

    await user_said(caller, "question", MARKUP)
    await reply_ended(caller, "answer", MARKUP)
    await caller.deliver("response.output_audio_transcript.delta", item_id="more", delta=MARKUP)
    await caller.deliver("antiphon.caption", item_id="next", text=MARKUP)
    await caller.deliver("error", error={"message": MARKUP})

    await expect(caller.page.locator("#lines p")).to_have_text([MARKUP] * 4)
    await expect(caller.notice).to_contain_text(MARKUP)
    await expect(caller.page.locator("img[src=x]")).to_have_count(0)


async def test_captions_follow_second_thoughts_and_only_finished_ones_are_announced(caller):
    lines = caller.page.locator("#lines p")
    await caller.call()

    await caller.deliver("antiphon.caption", item_id="cough", text="Ah")
    await caller.deliver("antiphon.caption", item_id="cough", text="")
    await caller.deliver("antiphon.caption", item_id="first", text="Book a")
    await caller.deliver("antiphon.caption", item_id="first", text="Book a table")
    await caller.deliver("response.output_audio_transcript.delta", item_id="early", delta="Sure")
    await expect(lines).to_have_text(["Book a table", "Sure"])

    for stale in ("first", "early"):
        await caller.deliver("conversation.item.deleted", item_id=stale)
    await user_said(caller, "merged", "Book a table for two.")
    await caller.deliver("response.output_audio_transcript.delta", item_id="answer", delta="For what time")
    await reply_ended(caller, "answer", "For what", status="cancelled")

    await expect(lines).to_have_text(["Book a table for two.", "For what"])
    await expect(caller.page.get_by_role("log").locator("p")).to_have_text(
        ["Connected", "You: Book a table for two.", "Antiphon: For what"]
    )


async def test_percentiles_leave_out_typed_turns_and_false_starts(caller):
    await caller.call()
    await caller.page.evaluate("""() => {
        spy.peer.getStats = async () => new Map([
            [1, { type: "candidate-pair", nominated: true, currentRoundTripTime: 0.007 }],
            [2, { type: "inbound-rtp", jitterBufferDelay: (spy.asked = (spy.asked ?? 0) + 1) * 30,
                  jitterBufferEmittedCount: spy.asked * 1000 }],
        ]);
    }""")

    for name, wait_ms in {"slow": 900, "false": 100, "quick": 300, "middle": 400}.items():
        await reply_began(caller, name, wait_ms)
    await reply_began(caller, "typed", 5000, spoken=False)
    await caller.deliver("conversation.item.deleted", item_id="false")

    await expect(caller.page.locator("#turns .total")).to_have_text(["5037 ms", "437 ms", "337 ms", "937 ms"])
    await expect(caller.page.locator(".percentiles dd")).to_have_text(["437 ms", "937 ms"])


async def test_a_phone_needs_no_sideways_scrolling_and_keeps_the_controls_in_view(caller):
    await caller.page.set_viewport_size({"width": 320, "height": 568})
    await caller.call()

    await user_said(caller, "long", "Pneumono" * 20 + " and so on" * 60)

    assert await caller.page.evaluate("document.documentElement.scrollWidth") == 320
    for control in (caller.button("Hang up"), caller.button("Mute"), caller.field("Message")):
        await expect(control).to_be_in_viewport(ratio=1)
