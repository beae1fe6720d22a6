import { element } from "./dom.js";

const languageNames = new Intl.DisplayNames(["en"], { type: "language" });

function languageName(code) {
  try {
    return languageNames.of(code.replaceAll("_", "-"));
  } catch {
    return code || "Other";
  }
}

/** The options of a select, by language. */
export function voiceGroups(voices) {
  const groups = Map.groupBy(voices, ({ language }) => languageName(language));
  return [...groups].map(([label, members]) =>
    element("optgroup", { label }, ...members.map(({ name }) => new Option(name, name))),
  );
}
