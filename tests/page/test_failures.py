"""Whatever goes wrong, the page names the cause and the remedy."""

import pytest
from playwright.async_api import expect

CALLS = "**/v1/realtime/calls"


async def expect_notice(caller, cause, remedy):
    await expect(caller.notice.locator("strong")).to_contain_text(cause)
    await expect(caller.notice).to_contain_text(remedy)


async def fail_once(caller, method, error_name):
    """For refusals that Chromium's flags can't bring about on every machine."""
    await caller.page.evaluate(f"""() => {{
        const real = {method};
        {method} = async () => {{
            {method} = real;
            throw new DOMException("", "{error_name}");
        }};
    }}""")


@pytest.mark.parametrize("flags", [["--use-fake-ui-for-media-stream=deny"]])
async def test_with_the_microphone_denied_typing_still_works(caller):
    await caller.call()
    await expect_notice(caller, "microphone is blocked", "address bar")

    await caller.type("Hello.")

    await expect(caller.page.locator("#lines .assistant")).to_be_visible()


async def test_a_microphone_that_is_missing_then_plugged_in_then_unplugged(caller):
    await fail_once(caller, "MediaDevices.prototype.getUserMedia", "NotFoundError")
    await caller.call()
    await expect_notice(caller, "No microphone", "Plug one in")

    await caller.button("Try again").click()
    await expect(caller.status).to_have_text("Listening")
    await expect(caller.notice).to_have_count(0)

    await caller.page.evaluate("spy.microphones[0].dispatchEvent(new Event('ended'))")
    await expect_notice(caller, "disconnected", "Plug it back in")
    await expect(caller.button("Hang up")).to_be_visible()


async def test_autoplay_refused(caller):
    await fail_once(caller, "HTMLMediaElement.prototype.play", "NotAllowedError")
    await caller.call()
    await expect_notice(caller, "holding back the sound", "click")

    await caller.button("Play sound").click()

    await expect(caller.page.locator("audio")).to_have_js_property("paused", False)
    await expect(caller.notice).to_have_count(0)


async def test_a_page_on_plain_http_behind_a_proxy_with_a_prefix(caller):
    server, proxy = caller.origin, "http://antiphon.test/voice/"

    async def forward(route):
        await route.fulfill(response=await caller.page.request.get(route.request.url.replace(proxy, server)))

    await caller.page.route("http://antiphon.test/**", forward)
    caller.origin, caller.requests = proxy, []
    await caller.page.goto(proxy)

    await expect_notice(caller, "plain HTTP", "HTTPS")
    await expect(caller.field("Voice")).to_be_enabled()


async def test_a_server_that_is_busy_then_gone_then_back(caller):
    full = {"error": {"message": "All lines are busy. Try again."}}
    await caller.page.route(CALLS, lambda route: route.fulfill(status=503, json=full), times=1)
    await caller.button("Call").click()
    await expect_notice(caller, "server is busy", "Try again")

    await caller.page.route(CALLS, lambda route: route.abort("connectionrefused"), times=1)
    await caller.button("Call").click()
    await expect_notice(caller, "not answering", "Antiphon is running")
    assert await caller.page.evaluate("spy.microphones.every(track => track.readyState === 'ended')")
    caller.expect_failed_requests()

    await caller.call()
    await expect(caller.notice).to_have_count(0)


async def test_a_call_that_drops(caller):
    await caller.call()

    await caller.page.evaluate("spy.channel.close()")

    await expect_notice(caller, "cut off", "call again")
    await expect(caller.button("Call")).to_be_visible()


async def test_a_server_that_answers_but_whose_media_never_arrives(caller):
    await caller.page.clock.install()
    await caller.page.evaluate("""() => {
        RTCPeerConnection.prototype.setRemoteDescription = async () => spy.received.push({ type: "sdp" });
    }""")
    await caller.page.route(CALLS, lambda route: route.fulfill(status=201, body="v=0"))
    await caller.button("Call").click()
    await caller.event("sdp")

    await caller.page.clock.fast_forward("01:00")

    await expect_notice(caller, "audio can't reach it", "UDP")
