/** An EventTarget whose listeners get the payload itself. */
export class Emitter extends EventTarget {
  on(type, listener) {
    this.addEventListener(type, ({ detail }) => listener(detail));
  }

  emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
