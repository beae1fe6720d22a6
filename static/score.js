// The picture of both voices, in the square notes of plainchant: the caller's rise from the line and the
// agent's hang below it. A pen crosses the stave and starts over, so a frame paints a column or two and
// nothing scrolls.

const FRAME_MS = 70;
const CELL_PX = 7;
const NOTE_PX = 5;
const CLEARED_AHEAD = 8;
// The pen waits after this many silent columns, so a quiet call paints nothing.
const LONGEST_REST = 14;

const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

/** Shown before the first call: a phrase and its answer. `position` runs from 0 to 1. */
function emblem(position, column, solo) {
  const phrase = (start, end) => {
    const through = (position - start) / (end - start);
    const syllables = 0.62 + 0.24 * Math.sin(column * 0.9) + 0.14 * Math.sin(column * 2.3);
    return through > 0 && through < 1 ? Math.sin(Math.PI * through) ** 0.45 * syllables : 0;
  };
  const [first, second] = [phrase(0.04, 0.44), phrase(0.48, 0.96)];
  return solo ? { assistant: first + second } : { user: first, assistant: second };
}

export class Score {
  #canvas;
  #solo;
  #context;
  #inks;
  #cell;
  #note;
  #columns = 0;
  #rows = 0;
  #written = null;
  #pen = 0;
  #rest = 0;
  #meters = null;
  #timer;

  /** In a solo the agent's voice has both sides of the line. */
  constructor(canvas, { solo = false } = {}) {
    this.#canvas = canvas;
    this.#solo = solo;
    this.#context = canvas.getContext("2d");
    const ink = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}-note`);
    this.#inks = { user: ink("user"), assistant: ink("assistant"), rest: ink("rest") };
    new ResizeObserver(() => this.#fit()).observe(canvas);
    document.addEventListener("visibilitychange", () => this.#schedule());
  }

  start(meters) {
    this.#meters = meters;
    this.#written = [];
    this.#pen = this.#rest = 0;
    this.#paintAll();
    this.#schedule();
  }

  stop() {
    this.#meters = null;
    if (!this.#written?.some((levels) => levels?.user || levels?.assistant)) this.#written = null;
    this.#paintAll();
    this.#schedule();
  }

  #schedule() {
    clearInterval(this.#timer);
    if (!this.#meters || document.hidden) return;
    this.#timer = reducedMotion.matches
      ? setInterval(() => this.#showLevels(), 4 * FRAME_MS)
      : setInterval(() => this.#advance(), FRAME_MS);
  }

  #levels() {
    return { user: this.#meters.level("user"), assistant: this.#meters.level("assistant") };
  }

  #advance() {
    const levels = this.#levels();
    this.#rest = Math.round(Math.max(levels.user, levels.assistant) * this.#rows) ? 0 : this.#rest + 1;
    if (this.#rest > LONGEST_REST) return;
    this.#write(this.#pen, levels);
    this.#write((this.#pen + CLEARED_AHEAD) % this.#columns, null);
    this.#pen = (this.#pen + 1) % this.#columns;
  }

  /** With reduced motion nothing travels: each voice is a plain level meter along the line. */
  #showLevels() {
    const { user, assistant } = this.#levels();
    for (let column = 0; column < this.#columns; column++) {
      const lit = (level) => (column < level * this.#columns ? 1 / this.#rows : 0);
      this.#write(column, { user: lit(user), assistant: lit(assistant) });
    }
  }

  #write(column, levels) {
    this.#written[column] = levels;
    this.#paint(column, levels);
  }

  /** Sizes are whole device pixels, which keeps the notes crisp. */
  #fit() {
    const canvas = this.#canvas;
    const pixels = (length) => Math.round(length * devicePixelRatio);
    [canvas.width, canvas.height] = [pixels(canvas.clientWidth), pixels(canvas.clientHeight)];
    [this.#cell, this.#note] = [pixels(CELL_PX), pixels(NOTE_PX)];
    this.#columns = Math.max(1, Math.floor(canvas.width / this.#cell));
    this.#rows = Math.floor((canvas.height / this.#cell - 1) / 2);
    this.#pen %= this.#columns;
    this.#paintAll();
  }

  #paintAll() {
    for (let column = 0; column < this.#columns; column++) {
      const levels = this.#written ? this.#written[column] : emblem(column / this.#columns, column, this.#solo);
      this.#paint(column, levels);
    }
  }

  #paint(column, levels) {
    const context = this.#context;
    const x = column * this.#cell;
    const line = Math.round((this.#canvas.height - this.#note) / 2);
    context.clearRect(x, 0, this.#cell, this.#canvas.height);
    if (!levels) return;
    context.fillStyle = this.#inks.rest;
    context.fillRect(x, line, this.#note, this.#note);
    for (const [side, step] of Object.entries({ user: -this.#cell, assistant: this.#cell })) {
      const voice = this.#solo ? "assistant" : side;
      context.fillStyle = this.#inks[voice];
      for (let row = Math.round(levels[voice] * this.#rows); row > 0; row--) {
        context.fillRect(x, line + row * step, this.#note, this.#note);
      }
    }
  }
}
