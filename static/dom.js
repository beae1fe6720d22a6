export const byId = (id) => document.getElementById(id);

/** String children become text nodes, so nobody's words are ever parsed as markup. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const ANNOUNCEMENTS_KEPT = 5;

/** Has a screen reader say this once it is free. */
export function announce(text) {
  const log = byId("announcements");
  log.append(element("p", {}, text));
  if (log.childElementCount > ANNOUNCEMENTS_KEPT) log.firstElementChild.remove();
}
