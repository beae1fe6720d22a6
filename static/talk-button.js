import { Emitter } from "./emitter.js";

// People let go on their last syllable, and audio travels more slowly than events.
const TAIL_MS = 300;

/** The push-to-talk button, held by a pointer or by Space. Emits "begin" and "end". */
export class TalkButton extends Emitter {
  #button;
  #held = false;
  #tail = null;

  constructor(button) {
    super();
    this.#button = button;
    button.onpointerdown = (event) => {
      if (event.button !== 0) return;
      button.setPointerCapture(event.pointerId);
      this.#press();
    };
    button.onlostpointercapture = () => this.#release();
    button.oncontextmenu = (event) => event.preventDefault();
    // Enter, screen readers and switches can click but not hold, so for them the button latches.
    button.onclick = ({ detail }) => {
      if (detail === 0) this.#held ? this.#release() : this.#press();
    };
    addEventListener("keydown", (event) => this.#isOurKey(event) && this.#handleKey(event));
    addEventListener("keyup", (event) => this.#held && event.code === "Space" && this.#handleKey(event));
    addEventListener("blur", () => this.#release());
  }

  get talking() {
    return this.#held || this.#tail !== null;
  }

  /** Drops the turn in progress without ending it. */
  reset() {
    this.#stopTail();
    this.#hold(false);
  }

  /** Space keeps its usual meaning on every other control. */
  #isOurKey({ code, target }) {
    const control = target.closest("button, input, select, textarea");
    return code === "Space" && !this.#button.hidden && (!control || control === this.#button);
  }

  #handleKey(event) {
    event.preventDefault();
    if (event.type === "keyup") this.#release();
    else this.#press();
  }

  #press() {
    const continuing = this.talking;
    this.#stopTail();
    this.#hold(true);
    if (!continuing) this.emit("begin");
  }

  #release() {
    if (!this.#held) return;
    this.#hold(false);
    this.#tail = setTimeout(() => {
      this.#stopTail();
      this.emit("end");
    }, TAIL_MS);
  }

  #hold(held) {
    this.#held = held;
    this.#button.ariaPressed = String(held);
  }

  #stopTail() {
    clearTimeout(this.#tail);
    this.#tail = null;
  }
}
