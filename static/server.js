// The server's HTTP side. Paths are relative, so the page also works under a proxy's prefix.

import { serverGone, serverRefused } from "./problems.js";

async function request(path, options, read) {
  const gone = () => Promise.reject(serverGone());
  const response = await fetch(path, options).catch(gone);
  if (!response.ok) throw await serverRefused(response);
  return read(response).catch(gone);
}

/** The models in use, the default instructions and the voices on offer. */
export const fetchInfo = () => request("antiphon/info", {}, (response) => response.json());

/** Opens a stream of speech, whose text follows in messages. */
export function openStream(query) {
  const url = new URL(`stream?${new URLSearchParams(query)}`, document.baseURI);
  url.protocol = url.protocol.replace("http", "ws");
  return Object.assign(new WebSocket(url), { binaryType: "arraybuffer" });
}

/** Trades an SDP offer for the answer. */
export function placeCall(offer, session, signal) {
  const body = new FormData();
  body.set("sdp", offer);
  body.set("session", JSON.stringify(session));
  return request("v1/realtime/calls", { method: "POST", body, signal }, (response) => response.text());
}
