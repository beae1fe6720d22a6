// Everything that can go wrong, in the user's terms: what happened, and what to do about it.

export class Problem extends Error {
  /** A newer problem replaces an older one of the same topic. */
  constructor(topic, cause, remedy) {
    super(cause);
    this.topic = topic;
    this.remedy = remedy;
  }
}

const microphone = (cause, remedy) => new Problem("microphone", cause, `${remedy} You can still type.`);

export const plainHttp = () =>
  microphone(
    "This page is on plain HTTP, where browsers withhold the microphone",
    "Open it over HTTPS, or at localhost on the machine that runs Antiphon.",
  );

export const microphoneUnplugged = () =>
  microphone("The microphone was disconnected", "Plug it back in, or choose another in Settings.");

/** Explains an error from getUserMedia. */
export function microphoneFailed({ name }) {
  switch (name) {
    case "NotAllowedError":
    case "SecurityError":
      return microphone(
        "The microphone is blocked",
        "Allow it from the icon in the address bar, and in your system's privacy settings.",
      );
    case "NotFoundError":
      return microphone("No microphone was found", "Plug one in.");
    default:
      return microphone(
        "The microphone would not start",
        "Close other programs that use it, or choose another in Settings.",
      );
  }
}

export const autoplayRefused = () =>
  new Problem("sound", "The browser is holding back the sound", "It wants a click before it plays audio.");

export const noWebRtc = () =>
  new Problem("call", "This browser has WebRTC turned off", "Turn it on, or use another browser.");

export const serverGone = () =>
  new Problem("call", "The server is not answering", "Check that Antiphon is running, then try again.");

/** Explains an HTTP error. The server's message holds the remedy; a proxy's error page has none. */
export async function serverRefused(response) {
  const message = (await response.json().catch(() => null))?.error?.message;
  if (!message) return serverGone();
  return new Problem("call", response.status === 503 ? "The server is busy" : "The server refused the call", message);
}

export const mediaBlocked = () =>
  new Problem(
    "call",
    "The server answered, but audio can't reach it",
    "Let UDP through any firewall or VPN in between, and check the server's --ice-address.",
  );

export const callDropped = () =>
  new Problem("call", "The call was cut off", "Check your network and that Antiphon is running, then call again.");

export const endedInSilence = ({ message }) =>
  new Problem("call", "Antiphon hung up", `${message} Call again when you are ready.`);

export const nothingHeard = () =>
  new Problem("turn", "No words were heard", "Keep holding while you speak, and let go when you have finished.");

export const agentFailed = ({ message }) => new Problem("turn", "Antiphon ran into a problem", message);

const speech = (cause, remedy) => new Problem("speech", cause, remedy);

export const speechRefused = ({ message }) => speech("The server is busy", message);

export const speechFailed = ({ message }) => speech("Antiphon ran into a problem", message);

export const speechDropped = () =>
  speech("The speech was cut off", "Check your network and that Antiphon is running, then try again.");

export const nothingToSay = () => speech("There is nothing to say", "Write some words. Code blocks and emoji are skipped.");
