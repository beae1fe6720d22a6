import { Assistant } from "./assistant.js";
import { showNotice } from "./notices.js";
import { plainHttp } from "./problems.js";
import { fetchInfo } from "./server.js";
import { Settings } from "./settings.js";

const settings = new Settings();
new Assistant(settings);

function loadInfo() {
  fetchInfo().then(
    (info) => settings.offer(info),
    (problem) => showNotice(problem, { label: "Try again", run: loadInfo }),
  );
}

if (!window.isSecureContext) showNotice(plainHttp());
loadInfo();
