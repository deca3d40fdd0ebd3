// What a run of trials or examples needs: the stage, the display's clock, the keys, and a watch for interruptions.

import { show } from "../screens.js";
import { Stage } from "./stage.js";
import { unless } from "./timing.js";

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
  on(window, "away", () => "away");
  if (!document.hasFocus()) watcher.abort("focus");
  if (!document.fullscreenElement || Math.abs(visualViewport.scale - 1) > 0.01) watcher.abort(resized());
  return watcher;
}

// A key counts by what it types, or else by its place on a US keyboard, so that any layout will do.
function sideOf(event, keys) {
  const names = [event.key, event.code.replace(/^(Key|Digit)/, "")];
  const sides = names.map((name) => keys.findIndex((key) => key.toLowerCase() === name.toLowerCase()));
  return sides.find((side) => side >= 0);
}

// Collects presses of the two response keys. A key that is held down counts once.
function listen({ settings, responses }, signal) {
  const keyboard = { presses: [], onPress: null };
  const listener = (event) => {
    const side = sideOf(event, settings.trial.keys);
    if (side === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (event.repeat) return;
    keyboard.presses.push({ response: responses[side], time: event.timeStamp });
    keyboard.onPress?.();
  };
  addEventListener("keydown", listener, { signal });
  return keyboard;
}

// Resolves with what `body` does, or with the reason for the interruption that ended it.
export async function onStage(state, setup, body) {
  const watcher = watch(setup);
  const { signal } = watcher;
  const clock = { refreshMs: 1000 / setup.refresh_hz, nextFrame: () => unless(signal, requestAnimationFrame) };
  const run = { stage: new Stage(state, setup), clock, keyboard: listen(state, signal), signal };
  show("trials");
  try {
    return await body(run);
  } catch (error) {
    if (error !== signal.reason) throw error;
    return error;
  } finally {
    watcher.abort();
  }
}
