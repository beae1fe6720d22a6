import { byId } from "./dom.js";
import { Emitter } from "./emitter.js";

const nameOf = (tab) => tab.id.replace("-tab", "");

/** Shows one view at a time. The address names it, as in `?tab=speak`. Emits "change". */
export class Tabs extends Emitter {
  #tabs = [...byId("tabs").children];

  constructor() {
    super();
    for (const [index, tab] of this.#tabs.entries()) {
      tab.onclick = () => this.#choose(tab);
      tab.onkeydown = (event) => this.#move(event, index);
    }
    const wanted = new URLSearchParams(location.search).get("tab");
    this.#show(this.#tabs.find((tab) => nameOf(tab) === wanted) ?? this.#tabs[0]);
  }

  #move(event, from) {
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    const tab = this.#tabs.at(to % this.#tabs.length);
    tab.focus();
    this.#choose(tab);
  }

  #choose(tab) {
    if (tab.ariaSelected === "true") return;
    history.replaceState(null, "", tab === this.#tabs[0] ? location.pathname : `?tab=${nameOf(tab)}`);
    this.#show(tab);
    this.emit("change");
  }

  #show(chosen) {
    for (const tab of this.#tabs) {
      const view = byId(tab.getAttribute("aria-controls"));
      view.hidden = tab !== chosen;
      tab.ariaSelected = String(!view.hidden);
      tab.tabIndex = view.hidden ? -1 : 0;
      // A problem must be seen, whichever view it comes from.
      if (!view.hidden) view.querySelector(".stage").after(byId("notices"));
    }
  }
}
