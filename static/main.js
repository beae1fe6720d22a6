import { Assistant } from "./assistant.js";
import { showNotice } from "./notices.js";
import { plainHttp } from "./problems.js";
import { fetchInfo } from "./server.js";
import { Settings } from "./settings.js";
import { Speak } from "./speak.js";
import { Tabs } from "./tabs.js";

const settings = new Settings();
const speak = new Speak();
new Assistant(settings);
new Tabs().on("change", () => speak.stop());

function loadInfo() {
  fetchInfo().then(
    (info) => [settings, speak].forEach((view) => view.offer(info)),
    (problem) => showNotice(problem, { label: "Try again", run: loadInfo }),
  );
}

if (!window.isSecureContext) showNotice(plainHttp());
loadInfo();
