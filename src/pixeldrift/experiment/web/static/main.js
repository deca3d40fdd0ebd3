// Leads a participant from screen to screen. The server knows where they are, so a reload loses nothing.

import { Api, NOT_NOW, Refusal, personalToken } from "./api.js";
import { calibrate, screenKey } from "./calibration.js";
import { misfit, screenPx } from "./geometry.js";
import { choose, fullScreen, show, spaceBar } from "./screens.js";
import { measureRefresh, sleep } from "./timing.js";
import { runTrials } from "./trials.js";
import { PAUSES, bonusText, taskText } from "./words.js";

const LONGEST_WAIT_MS = 60000; // timers stop while a computer sleeps, so a long wait asks the server again

const codeText = ({ code }) => (code ? [`Your completion code for day ${code.day}: ${code.text}`] : []);

async function consent(api, { text }) {
  show("consent", text.title, text.consent);
  if (await choose(["I agree to take part", "I do not agree"])) {
    show("declined", "Thank you", "You are not taking part. You can close this page.");
    await choose(["Read the consent form again"]);
  } else {
    await api.send("consent");
  }
}

// The end of a sitting, or of the study.
async function rest(state) {
  if (document.fullscreenElement) await document.exitFullscreen();
  const results = [...bonusText(state), ...codeText(state)];
  if (state.stage === "finished") return show("finished", "All done", state.settings.text.finished, ...results);
  if (state.stage === "lapsed") {
    return show("lapsed", "Too many days were missed", "To go on, please contact the researcher.", ...bonusText(state));
  }
  const opens = new Date(Date.now() + 1000 * state.wait_s);
  show(
    "waiting",
    `Day ${state.place.day - 1} of ${state.days} is done`,
    `The next sitting opens on ${opens.toLocaleString("en", { dateStyle: "full", timeStyle: "short" })}.`,
    "Bookmark this page to come back. Its address is yours alone, so do not share it.",
    ...results,
  );
  await sleep(Math.min(1000 * state.wait_s + 100, LONGEST_WAIT_MS));
}

// Each sitting, and each new page, starts with the instructions and a measurement.
async function sitDown(state) {
  const { place, days, settings } = state;
  const parts = [settings.text.instructions, ...taskText(state), ...codeText(state)];
  show("instructions", `Day ${place.day} of ${days}`, ...parts);
  await choose(["Continue in full screen"]);
  return { seat: await calibrate(settings), screen: screenKey(), day: place.day, block: place.block, pause: null };
}

// Before each run of trials. Resolves with the set-up, or with null if the screen must be measured again.
async function getReady(state, sitting) {
  const { place, settings } = state;
  const title = `Block ${place.block} of ${place.blocks}`;
  const parts = [...taskText(state), `Stay ${sitting.seat.distance_cm} cm from the screen.`, ...bonusText(state)];
  if (sitting.pause) {
    show("paused", "Paused", PAUSES[sitting.pause], `${place.done} of ${place.length} trials are done.`, ...parts);
  } else if (place.block !== sitting.block) {
    show("break", `Take a break. Next: ${title.toLowerCase()}`, ...parts);
    await sleep(1000 * settings.days.shortest_break_s);
  } else {
    show("start", title, ...parts);
  }
  sitting.block = place.block;
  await spaceBar();
  await fullScreen();
  show("measuring", "Get ready", "Put your fingers on the keys.");
  const refreshMs = await measureRefresh(() => new Promise(requestAnimationFrame));
  if (!document.fullscreenElement) return getReady(state, Object.assign(sitting, { pause: "fullscreen" }));
  if (sitting.screen !== screenKey() || misfit(sitting.seat, settings, screenPx())) return null;
  return {
    ...sitting.seat,
    ...screenPx(),
    time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    pixel_ratio: devicePixelRatio,
    refresh_hz: Number((1000 / refreshMs).toFixed(2)),
    browser: navigator.userAgent.replace(/[^ -~]/g, "").slice(0, 300),
    resumed_after: sitting.pause,
  };
}

// One run of trials. Resolves with the sitting, or with null if it has to start again.
async function work(api, state, sitting) {
  const setup = await getReady(state, sitting);
  try {
    return setup && { ...sitting, pause: await runTrials(api, state, setup) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    show("refused", "Stopped", error.message);
    await choose([error.status === NOT_NOW ? "Continue here" : "Try again"]);
    return null;
  }
}

async function run() {
  const api = new Api(await personalToken());
  await api.sendLeftover();
  for (let sitting = null; ; ) {
    const state = await api.send("state");
    document.title = state.settings.text.title;
    document.body.style.setProperty("--background", state.settings.display.background);
    if (state.stage === "invited") {
      await consent(api, state.settings);
    } else if (state.stage !== "ready") {
      await rest(state);
      if (state.stage !== "waiting") return;
    } else if (sitting?.day === state.place.day) {
      sitting = await work(api, state, sitting);
    } else {
      sitting = await sitDown(state);
    }
  }
}

addEventListener("hashchange", () => location.reload()); // another person's link, pasted into this tab
run().catch((error) => show("error", "The study cannot go on", error.message));
