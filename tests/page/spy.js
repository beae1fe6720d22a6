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

spy.event = async (type, patienceMs) => {
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; ) {
    const event = spy.received.findLast((event) => event.type === type);
    if (event) return event;
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  throw new Error(`No ${type} among ${JSON.stringify(spy.received)}`);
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
