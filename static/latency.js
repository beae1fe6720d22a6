// The latency panel: a bar for each turn, split into stages, and percentiles over the spoken turns.

import { byId, element } from "./dom.js";

const STAGES = [
  { key: "wait", name: "Wait", meaning: "Making sure that you have finished" },
  { key: "stt", name: "STT", meaning: "Speech to text" },
  { key: "llm", name: "LLM", meaning: "The first words of the reply" },
  { key: "tts", name: "TTS", meaning: "The first audio of the reply" },
  { key: "playout", name: "Playout", meaning: "Waiting for the next outgoing frame" },
  { key: "network", name: "Network", meaning: "The round trip to the server" },
  { key: "buffer", name: "Buffer", meaning: "The browser's jitter buffer" },
];
const SMALLEST_SCALE_MS = 600;

/** By nearest rank, so the result is always a turn that happened. */
export function percentile(values, percent) {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1];
}

export const milliseconds = (value) => (value === undefined ? ["–"] : [`${Math.round(value)}`, element("small", {}, " ms")]);

function segment(key, duration) {
  const node = element("i", { className: key });
  node.style.setProperty("--ms", duration);
  return node;
}

function turnRow({ spoken, stages, total, underruns }, number) {
  const parts = STAGES.map(({ key, name }) => `${name} ${Math.round(stages[key])} ms`);
  if (underruns) parts.push(`underruns: ${underruns}`);
  const breakdown = parts.join(", ");
  const segments = STAGES.map(({ key }) => segment(key, stages[key]));
  return element(
    "li",
    { title: breakdown },
    element("span", { className: "label" }, spoken ? `Turn ${number}` : "Text"),
    element("span", { className: "bar", role: "img", ariaLabel: breakdown }, ...segments),
    element("span", { className: "total" }, ...milliseconds(total)),
  );
}

function legendEntry({ key, name, meaning }, duration) {
  const term = element("dt", {}, element("i", { className: key }), name);
  return element("div", { title: meaning }, term, element("dd", {}, ...milliseconds(duration)));
}

export class LatencyPanel {
  #turns = new Map();

  constructor() {
    this.#render();
  }

  follow(call, link) {
    const turns = (this.#turns = new Map());
    const responseOf = new Map();
    this.#render();
    call.on("antiphon.timing", async ({ response_id, spoken, stages_ms }) => {
      const stages = { ...stages_ms, ...(await link.delays()) };
      const total = STAGES.reduce((sum, { key }) => sum + stages[key], 0);
      turns.set(response_id, { spoken, stages, total });
      this.#render();
    });
    call.on("antiphon.underruns", ({ response_id, count }) => {
      if (turns.has(response_id)) turns.get(response_id).underruns = count;
      this.#render();
    });
    // A false start is withdrawn, and must not flatter the figures: its turn is timed to the final reply.
    call.on("response.output_item.added", ({ item, response_id }) => responseOf.set(item.id, response_id));
    call.on("conversation.item.deleted", ({ item_id }) => {
      if (turns.delete(responseOf.get(item_id))) this.#render();
    });
  }

  #render() {
    const turns = [...this.#turns.values()];
    const spoken = turns.filter((turn) => turn.spoken);
    const totals = spoken.map((turn) => turn.total);
    const count = `${spoken.length} spoken ${spoken.length === 1 ? "turn" : "turns"}`;
    byId("turn-count").textContent = spoken.length ? `Voice to voice, ${count}` : "Voice to voice";
    for (const percent of [50, 95]) byId(`p${percent}`).replaceChildren(...milliseconds(percentile(totals, percent)));
    byId("turns").style.setProperty("--scale", Math.max(SMALLEST_SCALE_MS, ...turns.map((turn) => turn.total)));
    byId("turns").replaceChildren(...turns.map((turn) => turnRow(turn, spoken.indexOf(turn) + 1)).reverse());
    byId("stages").replaceChildren(...STAGES.map((stage) => legendEntry(stage, turns.at(-1)?.stages[stage.key])));
  }
}
