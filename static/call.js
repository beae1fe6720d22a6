import { Emitter } from "./emitter.js";
import { agentFailed, endedInSilence, nothingHeard } from "./problems.js";

// The server names the client event that an error is about, so these ids tell errors apart.
const CANCEL_ID = "page_cancel";
const SETTINGS_ID = "page_settings";

/** Settings as a Realtime session. Those left undefined drop out of the JSON, and so stay as they are. */
function sessionFor({ instructions, voice, pushToTalk }) {
  const input = pushToTalk === undefined ? undefined : { turn_detection: pushToTalk ? null : { type: "semantic_vad" } };
  return { type: "realtime", instructions, audio: { input, output: voice ? { voice } : undefined } };
}

/**
 * One conversation in the Realtime protocol, over any link.
 * Emits each server event under its own type, and also "open", "change" (of phase), "problem",
 * "settings-refused" and "end".
 */
export class Call extends Emitter {
  #link;
  #unsent = [{ type: "antiphon.subscribe" }];
  #open = false;
  #hearing = false;
  #responding = false;
  #audible = false;
  #commitsAwaited = 0;

  constructor(link) {
    super();
    this.#link = link;
    link.on("open", () => this.#opened());
    link.on("event", (event) => this.#receive(event));
    link.on("lost", (problem) => {
      this.hangUp();
      this.emit("problem", problem);
    });
  }

  get phase() {
    if (!this.#open) return "connecting";
    if (this.#hearing) return "hearing";
    if (this.#audible) return "speaking";
    return this.#responding || this.#commitsAwaited ? "thinking" : "listening";
  }

  connect(settings) {
    this.#link.open(sessionFor(settings));
  }

  configure(changes) {
    this.#send({ type: "session.update", event_id: SETTINGS_ID, session: sessionFor(changes) });
  }

  say(text) {
    const item = { type: "message", role: "user", content: [{ type: "input_text", text }] };
    this.#interrupt();
    this.#send({ type: "conversation.item.create", item });
    this.#send({ type: "response.create" });
  }

  /** With push to talk, the caller marks both ends of a turn. */
  beginTurn() {
    this.#interrupt();
    this.#send({ type: "input_audio_buffer.clear" });
  }

  endTurn() {
    this.#commitsAwaited += 1;
    this.#send({ type: "input_audio_buffer.commit" });
  }

  hangUp() {
    this.#link.close();
    this.emit("end");
  }

  /** Only the server knows whether a response has just begun, and a needless cancel is harmless. */
  #interrupt() {
    this.#send({ type: "response.cancel", event_id: CANCEL_ID });
  }

  #send(event) {
    if (this.#open) this.#link.send(event);
    else this.#unsent.push(event);
  }

  #opened() {
    this.#open = true;
    for (const event of this.#unsent.splice(0)) this.#link.send(event);
    this.emit("change");
    this.emit("open");
  }

  #receive(event) {
    const before = this.phase;
    this.#track(event);
    this.emit(event.type, event);
    if (this.phase !== before) this.emit("change");
  }

  #track(event) {
    switch (event.type) {
      case "input_audio_buffer.speech_started":
        this.#hearing = true;
        break;
      case "input_audio_buffer.speech_stopped":
      case "input_audio_buffer.cleared":
        this.#hearing = false;
        break;
      case "input_audio_buffer.committed":
        this.#hearing = false;
        if (this.#settleCommit()) this.#answerCommit();
        break;
      case "response.created":
        this.#responding = true;
        break;
      case "output_audio_buffer.started":
        this.#audible = true;
        break;
      case "response.done":
        this.#responding = this.#audible = false;
        break;
      case "error":
        this.#report(event.error);
    }
  }

  /** Whether the commit that the server has just answered was ours, and not its own. */
  #settleCommit() {
    if (!this.#commitsAwaited) return false;
    this.#commitsAwaited -= 1;
    return true;
  }

  /** A message typed while the button was held may have a response of its own by now. */
  #answerCommit() {
    this.#interrupt();
    this.#send({ type: "response.create" });
  }

  #report(error) {
    if (error.event_id === CANCEL_ID) return;
    if (error.code === "silence_limit_reached") {
      this.hangUp();
      this.emit("problem", endedInSilence(error));
      return;
    }
    if (error.event_id === SETTINGS_ID) this.emit("settings-refused");
    const empty = error.code === "input_audio_buffer_commit_empty";
    if (empty) this.#settleCommit();
    this.emit("problem", empty ? nothingHeard() : agentFailed(error));
  }
}
