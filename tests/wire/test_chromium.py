"""The peer against a real browser, whose offers differ from aiortc's."""

import pytest
from playwright.async_api import async_playwright

from tests import support
from tests.wire.ends import End, tone, until

FLAGS = [
    "--allow-loopback-in-peer-connection",
    "--autoplay-policy=no-user-gesture-required",
    "--disable-background-networking",
    "--disable-features=WebRtcHideLocalIpsWithMdns",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]

OFFER = """async (withVideo) => {
    window.connection = new RTCPeerConnection();
    const devices = await navigator.mediaDevices.getUserMedia({ audio: true, video: withVideo });
    const tracks = [...devices.getVideoTracks(), ...devices.getAudioTracks()];
    for (const track of tracks) connection.addTrack(track);
    const channel = connection.createDataChannel("oai-events");
    channel.onmessage = ({ data }) => channel.send(`got ${data}`);
    await connection.setLocalDescription();
    return connection.localDescription.sdp;
}"""

PACKETS_RECEIVED = """async () => [...(await connection.getStats()).values()]
    .find((entry) => entry.type == "inbound-rtp" && entry.kind == "audio")?.packetsReceived"""


@pytest.mark.parametrize("with_video", [False, True])
async def test_chromium_connects_talks_and_hangs_up(with_video, tmp_path):
    chromium = support.program("chromium", "chromium-browser", "google-chrome")
    (tmp_path / "page.html").write_text("<title>A call</title>")
    server = End(tone(0.02))
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        try:
            page = await browser.new_page()
            await page.goto((tmp_path / "page.html").as_uri())
            answer = await server.peer.answer(await page.evaluate(OFFER, with_video))
            await page.evaluate("sdp => connection.setRemoteDescription({ type: 'answer', sdp })", answer)
            server.peer.send("hello")
            await until(lambda: server.messages and server.peer.stats.packets_received > 20)
            assert await page.evaluate(PACKETS_RECEIVED) > 0
            await page.evaluate("connection.close()")
            await server.peer.wait_closed()
        finally:
            await server.peer.close()
            await browser.close()
    assert server.messages == ["got hello"]
    assert server.peer.stats.packets_lost == 0
