// What each side said, a line for each conversation item. It lives only in the page: nothing is stored.

import { announce, byId, element } from "./dom.js";

const SPEAKERS = { user: "You", assistant: "Antiphon" };
const NEAR_THE_END_PX = 48;

const textOf = (item) => (item.content ?? []).map((part) => part.transcript ?? part.text ?? "").join("");

export class Captions {
  #scroller = byId("captions");
  #list = byId("lines");
  #lines = new Map();
  #following = true;

  constructor() {
    const scroller = this.#scroller;
    // Someone who has scrolled back to read is left in peace.
    scroller.onscroll = () => {
      this.#following = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END_PX;
    };
    const growth = new ResizeObserver(() => {
      if (this.#following) scroller.scrollTop = scroller.scrollHeight;
    });
    growth.observe(this.#list);
    growth.observe(scroller);
  }

  follow(call) {
    this.#lines.clear();
    this.#list.replaceChildren();
    this.#following = true;
    call.on("antiphon.caption", ({ item_id, text }) => this.#revise(item_id, text));
    call.on("conversation.item.added", ({ item }) => this.#add(item));
    call.on("conversation.item.deleted", ({ item_id }) => this.#remove(item_id));
    call.on("conversation.item.input_audio_transcription.completed", ({ item_id, transcript }) =>
      this.#finish(item_id, "user", transcript),
    );
    call.on("response.output_audio_transcript.delta", ({ item_id, delta }) =>
      this.#line(item_id, "assistant").words.append(delta),
    );
    call.on("response.done", ({ response }) => {
      const state = response.status === "completed" ? "final" : "cut";
      for (const item of response.output ?? []) this.#finish(item.id, item.role, textOf(item), state);
    });
    call.on("end", () => {
      for (const { row } of this.#lines.values()) if (row.dataset.state === "live") row.dataset.state = "cut";
    });
  }

  /** An item takes its place at once, since its words may come after the reply has begun. */
  #add(item) {
    if (!(item.role in SPEAKERS)) return;
    this.#line(item.id, item.role);
    if (item.content?.[0]?.type === "input_text") this.#finish(item.id, item.role, textOf(item));
  }

  #revise(id, text) {
    if (text) this.#line(id, "user").words.textContent = text;
    else this.#remove(id);
  }

  #finish(id, role, text, state = "final") {
    if (!text.trim()) return this.#remove(id);
    const { row, words } = this.#line(id, role);
    words.textContent = text;
    row.dataset.state = state;
    announce(`${SPEAKERS[role]}: ${text}`);
  }

  #remove(id) {
    this.#lines.get(id)?.row.remove();
    this.#lines.delete(id);
  }

  #line(id, role) {
    if (!this.#lines.has(id)) {
      const words = element("p", { dir: "auto" });
      const row = element("li", { className: role }, element("b", {}, SPEAKERS[role]), words);
      row.dataset.state = "live";
      this.#list.append(row);
      this.#lines.set(id, { row, words });
    }
    return this.#lines.get(id);
  }
}
