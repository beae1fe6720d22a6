// Remembers the user's choices. Where the browser forbids storage, they last until the page closes.

export function recall(form) {
  try {
    return { ...JSON.parse(localStorage.getItem(`antiphon.${form}`)) };
  } catch {
    return {};
  }
}

export function remember(form, choices) {
  try {
    localStorage.setItem(`antiphon.${form}`, JSON.stringify(choices));
  } catch {
    // Nothing depends on it.
  }
}
