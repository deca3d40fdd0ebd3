// Leads a participant from screen to screen. The server knows where they are, so a reload loses nothing.

import { Api } from "./api.js";
import { consent, personalToken } from "./arrival.js";
import { rest } from "./rest.js";
import { showError } from "./screens.js";
import { Sitting } from "./sitting.js";

async function run() {
  const api = new Api(await personalToken());
  await api.sendLeftover();
  for (let sitting = null; ; ) {
    const state = await api.send("state");
    const redirects = sitting?.complete && state.code?.day === sitting.day && state.code.redirect_after_s > 0;
    document.body.style.setProperty("--background", state.settings.display.background);
    if (state.stage === "invited") {
      await consent(state.settings.text);
      await api.send("consent");
    } else if (state.stage !== "ready" || redirects) {
      await rest(state, redirects);
      if (state.stage !== "waiting" || redirects) return;
    } else {
      if (sitting?.day !== state.place.day) sitting = new Sitting(api, state);
      await sitting.step(state);
    }
  }
}

addEventListener("hashchange", () => location.reload()); // another person's link, pasted into this tab
run().catch((error) => showError("error", error));
