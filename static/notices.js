// Shows problems, one for each topic, until they are solved or dismissed.

import { byId, element } from "./dom.js";

const shown = new Map();

/** `action`, if given, is a `{label, run}` that may solve the problem. */
export function showNotice({ topic, message, remedy }, action) {
  const button = (properties, label, run) =>
    element("button", { ...properties, type: "button", onclick: () => (clearNotice(topic), run?.()) }, label);
  const notice = element(
    "div",
    { className: "notice", role: "alert" },
    element("p", {}, element("strong", {}, message), " ", remedy),
    action ? button({ className: "button" }, action.label, action.run) : "",
    button({ className: "dismiss", ariaLabel: "Dismiss" }, "×"),
  );
  clearNotice(topic);
  shown.set(topic, notice);
  byId("notices").append(notice);
}

export function clearNotice(topic) {
  const notice = shown.get(topic);
  if (notice?.contains(document.activeElement)) byId("notices").nextElementSibling.focus();
  notice?.remove();
  shown.delete(topic);
}
