// Remembers the user's choices. Where the browser forbids storage, they last until the page closes.

const KEY = "antiphon.settings";

export function recall() {
  try {
    return { ...JSON.parse(localStorage.getItem(KEY)) };
  } catch {
    return {};
  }
}

export function remember(choices) {
  try {
    localStorage.setItem(KEY, JSON.stringify(choices));
  } catch {
    // Nothing depends on it.
  }
}
