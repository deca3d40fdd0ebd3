// From a link to a participant: who they are, whether this device will do, and their consent.

import { Api, BARRED, CROWDED, Refusal } from "./api.js";
import { choose, element, show, spaceBar } from "./screens.js";
import { sleep } from "./stimulus/timing.js";
import { recall, remember, storageWorks } from "./storage.js";
import { returnCodeText, say } from "./words.js";

const CROWDED_MS = 1000;

let browserChecked = false;

// Some computers with a touch screen look like a tablet, so a key press settles it.
export async function checkBrowser() {
  if (browserChecked) return;
  const has = (pointer) => matchMedia(`(any-pointer: ${pointer})`).matches;
  const touchOnly = /Mobi/.test(navigator.userAgent) || (has("coarse") && !has("fine"));
  if (!document.fullscreenEnabled) {
    show("device", say("device_title"), say("device"), say("device_full_screen"));
    await new Promise(() => {}); // there is no way on in this browser
  } else if (touchOnly) {
    show("device", say("device_title"), say("device"));
    await spaceBar("device_keyboard");
  }
  if (!storageWorks()) {
    show("storage", say("storage_title"), say("storage"));
    await choose(["continue"]);
  }
  browserChecked = true;
}

// Resolves only when the person agrees.
export async function consent(text) {
  await checkBrowser();
  for (;;) {
    show("consent", text.title, text.consent);
    if ((await choose(["agree", "decline"])) === "agree") return;
    show("declined", say("declined_title"), say("declined"));
    await choose(["read_again"]);
  }
}

async function join(api, joining) {
  for (;;) {
    try {
      return await api.send("join", joining);
    } catch (error) {
      if (error.status !== CROWDED) throw error;
      show("crowded", say("crowded_title"), error.message);
      await sleep(CROWDED_MS);
    }
  }
}

// Resolves with the code's digits. The letters that look like 0 and 1 are taken for them.
async function askReturnCode(again) {
  const input = element("input", { className: "code", autocomplete: "off", spellcheck: false });
  show("way-back", say("way_back_title"), say("way_back"));
  const label = element("label", {}, say("way_back_label"), input);
  await choose(["continue"], { fields: [label], warning: again ? say("way_back_wrong") : "" });
  const typed = input.value.toLowerCase().replace(/o/g, "0").replace(/[il]/g, "1");
  return typed.replace(/[^0-9a-f]/g, "").slice(0, 32);
}

// Swaps the shared link for a personal token. Until the person consents, the server stores nothing about them.
async function enrol(secret, id) {
  if (!id || id.includes("{")) throw new Refusal(BARRED, say("no_id"));
  const api = new Api(encodeURIComponent(secret));
  const place = `pixeldrift-joined-${secret}-${id}`;
  let reply = await api.send("arrive", { external_id: id, key: recall(place) ?? "" });
  for (let again = false; reply.begun; again = true) {
    reply = await api.send("arrive", { external_id: id, key: await askReturnCode(again) });
  }
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const token = reply.token ?? Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  if (!reply.token) await consent(reply.text);
  remember(place, token); // before joining, in case the page closes before the reply
  if (!reply.token) await join(api, { token, external_id: id });
  history.replaceState(null, "", `${location.pathname}#${token}`);
  if (!reply.token) {
    show("keep-code", say("keep_code_title"), ...returnCodeText(await new Api(token).send("state")));
    await choose(["continue"]);
  }
}

// Mail programs add full stops and brackets to links, so the token is picked out of what follows the #.
export async function personalToken() {
  const query = new URLSearchParams(location.search);
  if (query.has("join")) await enrol(query.get("join"), query.get("PROLIFIC_PID"));
  return location.hash.match(/[0-9a-f]{32}/)?.[0] ?? "";
}
