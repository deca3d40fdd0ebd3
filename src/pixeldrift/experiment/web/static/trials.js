// Runs trials until their block ends or something interrupts them.

import { setScreen } from "./screens.js";
import { Stage } from "./stage.js";
import { play, sleep, unless } from "./timing.js";

const MOST_EARLY = 100;

// Aborts, with a reason that the server knows, when the stimulus may not have been seen as it was meant to be.
function watch(setup) {
  const watcher = new AbortController();
  const { signal } = watcher;
  const on = (target, event, reason) => target.addEventListener(event, () => watcher.abort(reason()), { signal });
  const resized = () => (document.fullscreenElement ? "zoom" : "fullscreen");
  on(window, "beforeunload", () => "reload");
  on(window, "blur", () => "focus");
  on(document, "visibilitychange", () => "focus");
  on(document, "fullscreenchange", () => "fullscreen");
  on(visualViewport, "resize", resized);
  on(matchMedia(`(resolution: ${setup.pixel_ratio}dppx)`), "change", resized);
  on(window, "connectionlost", () => "connection");
  if (!document.hasFocus()) watcher.abort("focus");
  if (!document.fullscreenElement || Math.abs(visualViewport.scale - 1) > 0.01) watcher.abort(resized());
  return watcher;
}

// Collects presses of the two response keys. A key that is held down counts once.
function listen({ settings, responses }, signal) {
  const keyboard = { presses: [], onPress: null };
  const listener = (event) => {
    const side = settings.trial.keys.findIndex((key) => key.toLowerCase() === event.key.toLowerCase());
    if (side < 0 || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (event.repeat) return;
    keyboard.presses.push({ response: responses[side], time: event.timeStamp });
    keyboard.onPress?.();
  };
  addEventListener("keydown", listener, { signal });
  return keyboard;
}

async function runTrial(trial, rules, stage, clock, keyboard, signal) {
  const positions = new Float32Array(Uint8Array.from(atob(trial.positions), (byte) => byte.charCodeAt(0)).buffer);
  const size = positions.length / trial.frames;
  const shown = {};
  const answer = () => {
    const opens = rules.respond === "after" ? shown.offset : shown.onset;
    return keyboard.presses.find((press) => press.time >= opens);
  };
  const movie = {
    frames: trial.frames,
    periodMs: 1000 / trial.update_hz,
    draw: (frame) => stage.dots(positions.subarray(frame * size, (frame + 1) * size)),
    stopped: answer,
  };
  let interruption = null;
  try {
    await clock.nextFrame();
    keyboard.presses = [];
    await play({ frames: 1, periodMs: rules.fixation_ms, draw: () => stage.fixation() }, clock);
    await play(movie, clock, shown);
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

// Resolves with the reason for a pause, or with null at the end of the block.
export async function runTrials(api, state, setup) {
  const rules = state.settings.trial;
  const watcher = watch(setup);
  const { signal } = watcher;
  const clock = { refreshMs: 1000 / setup.refresh_hz, nextFrame: () => unless(signal, requestAnimationFrame) };
  const keyboard = listen(state, signal);
  const stage = new Stage(state, setup);
  setScreen("trials");
  try {
    const visit = await api.send("begin", setup);
    while (!signal.aborted) {
      const [trial] = await Promise.all([api.send("trial", visit), sleep(rules.gap_ms)]);
      const reply = await api.report(await runTrial(trial, rules, stage, clock, keyboard, signal));
      if (reply.correct !== null) {
        stage.feedback(reply.correct);
        await sleep(rules.feedback_ms);
        stage.blank();
      }
      if (!reply.more) return reply.interruption;
    }
    return signal.reason;
  } finally {
    watcher.abort();
  }
}
