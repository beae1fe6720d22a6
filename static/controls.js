// Shows the state of the call on the status line and the buttons.

import { byId } from "./dom.js";

const STATUS = {
  idle: "Ready when you are",
  asking: "Allow the microphone",
  connecting: "Connecting…",
  hearing: "Hearing you",
  thinking: "Thinking",
  speaking: "Speaking",
};

function listeningStatus({ hasMicrophone, pushToTalk, muted }) {
  if (!hasMicrophone) return "Type a message";
  if (pushToTalk) return "Hold to talk";
  return muted ? "Muted" : "Listening";
}

export function label(button, text, icon) {
  button.querySelector("span").textContent = text;
  button.querySelector("use").setAttribute("href", `#icon-${icon}`);
}

export function renderControls(state) {
  const { phase, hasMicrophone, pushToTalk, muted } = state;
  const inCall = phase !== "idle";
  const connected = inCall && phase !== "asking" && phase !== "connecting";
  const mute = byId("mute");
  byId("call").dataset.phase = phase;
  byId("status").textContent = STATUS[phase] ?? listeningStatus(state);
  label(byId("dial"), inCall ? "Hang up" : "Call", "phone");
  byId("talk").hidden = !(connected && hasMicrophone && pushToTalk);
  mute.hidden = !connected || !byId("talk").hidden;
  mute.classList.toggle("muted", hasMicrophone && muted);
  if (!hasMicrophone) label(mute, "Use microphone", "microphone-off");
  else if (muted) label(mute, "Unmute", "microphone-off");
  else label(mute, "Mute", "microphone");
}
