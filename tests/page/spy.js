// Runs before the page's own code, and keeps hold of what tests need to watch.

const spy = (window.spy = { sent: [], received: [], microphones: [] });

const { createDataChannel } = RTCPeerConnection.prototype;
RTCPeerConnection.prototype.createDataChannel = function (...options) {
  spy.peer = this;
  spy.channel = createDataChannel.apply(this, options);
  spy.channel.addEventListener("message", ({ data }) => spy.received.push(JSON.parse(data)));
  return spy.channel;
};

const { send } = RTCDataChannel.prototype;
RTCDataChannel.prototype.send = function (data) {
  spy.sent.push(JSON.parse(data));
  send.call(this, data);
};

if (navigator.mediaDevices) {
  const { getUserMedia } = MediaDevices.prototype;
  MediaDevices.prototype.getUserMedia = async function (constraints) {
    const stream = await getUserMedia.call(this, constraints);
    spy.microphones.push(...stream.getTracks());
    return stream;
  };
}

spy.until = async (find, patienceMs) => {
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; ) {
    const found = find();
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  throw new Error(`Gave up on ${find} after ${JSON.stringify(spy.received)}`);
};

/** Whether anything is painted in a band of the picture, given in shares of its height. */
spy.painted = (top, bottom) => {
  const canvas = document.querySelector("canvas");
  const { width, height } = canvas;
  return canvas.getContext("2d").getImageData(0, top * height, width, (bottom - top) * height).data.some(Boolean);
};

spy.deliver = (event) => spy.channel.dispatchEvent(new MessageEvent("message", { data: JSON.stringify(event) }));

spy.startRecording = () => {
  spy.recorder = new MediaRecorder(document.querySelector("audio").srcObject, { audioBitsPerSecond: 96_000 });
  spy.recorder.start();
};

spy.stopRecording = async () => {
  const { data } = await new Promise((resolve) => {
    spy.recorder.ondataavailable = resolve;
    spy.recorder.stop();
  });
  return [...new Uint8Array(await data.arrayBuffer())];
};
