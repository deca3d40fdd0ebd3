// One day's work in one page: the instructions, a measurement, and runs of trials with breaks and pauses between them.

import { Refusal } from "./api.js";
import { checkBrowser } from "./arrival.js";
import { calibrate } from "./calibration.js";
import { absences } from "./presence.js";
import { choose, countDown, element, fullScreen, show, showError, spaceBar } from "./screens.js";
import { misfit, screenPx } from "./stimulus/geometry.js";
import { measureRefresh } from "./stimulus/timing.js";
import { runExamples, runTrials } from "./stimulus/trials.js";
import { bonusText, codeText, inBothUnits, returnCodeText, say, taskText } from "./words.js";

// A measurement holds for one screen, until the person leaves. Another monitor almost always reports another size.
const circumstances = () => `${screen.width}x${screen.height} ${absences}`;

function progress({ place }) {
  const value = (place.block - 1) * place.length + place.done;
  const bar = element("progress", { max: place.blocks * place.length, value });
  return value ? [say(place.done ? "progress" : "next_block", place), bar] : [];
}

export class Sitting {
  complete = false;
  #api;
  #seat = null;
  #measuredIn = null;
  #pause = null; // why the last run ended early
  #block;
  #needsExamples;
  #hasPractised = false;

  constructor(api, state) {
    this.day = state.place.day;
    this.#api = api;
    this.#block = state.place.block;
    this.#needsExamples = state.examples;
  }

  // Does the next thing, after which the state must be fetched again.
  async step(state) {
    if (this.#measuredIn !== circumstances()) return this.#sitDown(state);
    try {
      await this.#announce(state);
      const setup = await this.#getReady(state);
      if (setup) await this.#run(state, setup);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      showError("stopped", error);
      await choose(["try_again"]);
      this.#measuredIn = null;
    }
  }

  async #sitDown(state) {
    const { days, settings } = state;
    await checkBrowser();
    const parts = [settings.text.instructions, ...taskText(state), ...codeText(state), ...returnCodeText(state)];
    show("instructions", say("day_title", { day: this.day, days }), ...progress(state), ...parts);
    await choose(["to_full_screen"]);
    this.#seat = await calibrate(settings);
    this.#measuredIn = circumstances();
  }

  // Says what comes next, and waits until the person wants it.
  async #announce(state) {
    const { place, settings } = state;
    const parts = [...taskText(state), say("stay", inBothUnits(this.#seat.distance_cm)), ...bonusText(state)];
    if (this.#pause) {
      show("paused", say("paused_title"), say(`paused_${this.#pause}`), ...progress(state), ...parts);
    } else if (this.#needsExamples) {
      show("examples", say("examples_title"), say("examples"));
    } else if (state.practising) {
      const { correct_in_a_row: in_a_row, most_trials: most } = settings.practice;
      show("practice", say("practice_title"), say("practice", { in_a_row, most }), ...parts);
    } else if (place.block !== this.#block) {
      show("break", say("break_title"), ...progress(state), ...parts);
      await countDown("countdown", settings.days.shortest_break_s);
    } else {
      const first = this.#hasPractised ? [say("practice_over")] : [];
      show("start", say("block_title", place), ...first, ...progress(state), ...parts);
    }
    this.#block = place.block;
    await spaceBar("space_bar");
  }

  // Resolves with the set-up, or with null if something has changed since the screen was measured.
  async #getReady({ settings }) {
    if (this.#measuredIn !== circumstances()) return null;
    await fullScreen();
    show("measuring", say("ready_title"), say("ready"));
    const [now, refreshMs] = await Promise.all([
      this.#api.send("state"), // the day may have ended in another window
      measureRefresh(() => new Promise(requestAnimationFrame)),
    ]);
    if (!document.fullscreenElement) {
      this.#pause = "fullscreen";
      return null;
    }
    if (misfit(this.#seat, settings, screenPx())) this.#measuredIn = null;
    if (now.place?.day !== this.day || this.#measuredIn !== circumstances()) return null;
    return {
      ...this.#seat,
      ...screenPx(),
      time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      pixel_ratio: devicePixelRatio,
      refresh_hz: Number((1000 / refreshMs).toFixed(2)),
      browser: navigator.userAgent.replace(/[^ -~]/g, "").slice(0, 300),
      resumed_after: this.#pause,
    };
  }

  async #run(state, setup) {
    if (this.#needsExamples) {
      this.#pause = await runExamples(this.#api, state, setup);
      this.#needsExamples = this.#pause !== null;
    } else {
      this.#pause = await runTrials(this.#api, state, setup);
      this.#hasPractised = state.practising;
      this.complete = !this.#pause && !state.practising && state.place.block === state.place.blocks;
    }
  }
}
