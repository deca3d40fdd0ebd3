// Runs the examples, or trials until their block ends. Each resolves with the reason for a pause, or else with null.

import { show } from "../screens.js";
import { say, sides } from "../words.js";
import { onStage } from "./run.js";
import { play, sleep, unless } from "./timing.js";

const MOST_EARLY = 100;

// The cross and then the dots. `sent` is a movie from the server, and `shown` is as for `play`.
async function present(sent, rules, { stage, clock }, stopped, shown) {
  const positions = new Float32Array(Uint8Array.from(atob(sent.positions), (byte) => byte.charCodeAt(0)).buffer);
  const size = positions.length / sent.frames;
  const draw = (frame) => stage.dots(positions.subarray(frame * size, (frame + 1) * size));
  await clock.nextFrame();
  await play({ frames: 1, periodMs: rules.fixation_ms, draw: () => stage.fixation() }, clock);
  await play({ frames: sent.frames, periodMs: 1000 / sent.update_hz, draw, stopped }, clock, shown);
}

async function runTrial(trial, rules, run) {
  const { stage, clock, keyboard, signal } = run;
  const shown = {};
  const answer = () => {
    const opens = rules.respond === "after" ? shown.offset : shown.onset;
    return keyboard.presses.find((press) => press.time >= opens);
  };
  let interruption = null;
  try {
    keyboard.presses = [];
    await present(trial, rules, run, answer, shown);
    stage[answer() ? "blank" : "options"]();
    shown.offset = await clock.nextFrame();
    while (!answer()) await unless(signal, (resolve) => (keyboard.onPress = resolve));
  } catch (error) {
    if (error !== signal.reason) throw error;
    interruption = error;
  }
  stage.blank();

  const report = { attempt: trial.attempt, interruption };
  if (shown.onset === undefined) return report;
  const timed = (press) => press && { response: press.response, ms: press.time - shown.onset };
  const early = keyboard.presses.filter((press) => press.time < (answer()?.time ?? Infinity));
  return {
    ...report,
    answer: timed(answer()),
    early: early.slice(0, MOST_EARLY).map(timed),
    frame_times_ms: shown.times,
    shown_ms: shown.offset && shown.offset - shown.onset,
  };
}

export function runTrials(api, state, setup) {
  const rules = state.settings.trial;
  return onStage(state, setup, async (run) => {
    const visit = await api.send("begin", setup);
    while (!run.signal.aborted) {
      const [trial] = await Promise.all([api.send("trial", visit), sleep(rules.gap_ms)]);
      const reply = await api.report(await runTrial(trial, rules, run));
      if (reply.correct !== null) {
        run.stage.feedback(reply.correct);
        await sleep(rules.feedback_ms);
        run.stage.blank();
      }
      if (!reply.more) return reply.interruption;
    }
    return run.signal.reason;
  });
}

// Each motion is shown whole at least once, and again until its key has been pressed.
export function runExamples(api, state, setup) {
  const { trial: rules, display } = state.settings;
  document.body.classList.toggle("dots-below", Math.sin((display.angle_deg * Math.PI) / 180) < 0);
  return onStage(state, setup, async (run) => {
    const movies = await api.send("examples", { refresh_hz: setup.refresh_hz });
    for (const [side, words] of sides(state).entries()) {
      show("example", say("example", words));
      run.keyboard.presses = [];
      do {
        await present(movies[side], rules, run);
        run.stage.blank();
        await sleep(rules.gap_ms);
      } while (!run.keyboard.presses.some((press) => press.response === state.responses[side]));
    }
    return null;
  });
}
