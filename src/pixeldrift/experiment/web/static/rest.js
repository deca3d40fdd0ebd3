// The end of a sitting, or of the study.

import { countDown, element, show } from "./screens.js";
import { sleep } from "./stimulus/timing.js";
import { bonusText, codeText, language, returnCodeText, say } from "./words.js";

const LONGEST_WAIT_MS = 60000; // timers stop while a computer sleeps, so a long wait asks the server again

function showStanding(state) {
  const { stage, place, days, code, settings } = state;
  const results = [...bonusText(state), ...codeText(state)];
  if (code?.url) results.push(element("p", {}, element("a", { href: code.url }, say("completion_link"))));
  if (stage === "finished") return show("finished", say("finished_title"), settings.text.finished, ...results);
  if (stage === "lapsed") return show("lapsed", say("lapsed_title"), say("lapsed"), ...results);
  const opens = new Date(Date.now() + 1000 * state.wait_s);
  show(
    "waiting",
    say("day_done_title", { day: place.day - 1, days }),
    say("next_sitting", { time: opens.toLocaleString(language, { dateStyle: "full", timeStyle: "short" }) }),
    say("bookmark"),
    ...returnCodeText(state),
    ...results,
  );
}

// `redirects` says whether to take the person to the recruiting site.
export async function rest(state, redirects) {
  if (document.fullscreenElement) await document.exitFullscreen();
  showStanding(state);
  if (redirects) {
    await countDown("redirect", state.code.redirect_after_s);
    location.assign(state.code.url);
  } else {
    await sleep(Math.min(1000 * state.wait_s + 100, LONGEST_WAIT_MS));
  }
}
