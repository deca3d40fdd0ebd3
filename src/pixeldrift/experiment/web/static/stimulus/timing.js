// Frames and waits. Times are milliseconds on the clock of requestAnimationFrame and of key events.

const MEASURE_MS = 700;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Resolves with what `start` passes to its callback, or rejects as soon as `signal` aborts.
export function unless(signal, start) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const stop = () => reject(signal.reason);
    signal.addEventListener("abort", stop);
    start((value) => {
      signal.removeEventListener("abort", stop);
      resolve(value);
    });
  });
}

// The time between refreshes: the mean of the usual intervals, because browsers round each one.
export async function measureRefresh(nextFrame) {
  const intervals = [];
  const start = await nextFrame();
  for (let last = start; last - start < MEASURE_MS; last += intervals.at(-1)) {
    intervals.push((await nextFrame()) - last);
  }
  const median = intervals.sort((a, b) => a - b)[intervals.length >> 1];
  const usual = intervals.filter((interval) => Math.abs(interval - median) <= 0.4 * median);
  return usual.reduce((sum, interval) => sum + interval) / usual.length;
}

// Shows each of a movie's frames at the refresh nearest to its time, so that its speed and length do not depend on the
// display. What is drawn during one refresh appears at the next, so that is the time that is recorded.
//
// Call it during a refresh. It returns during the refresh in which to draw what follows. `shown` gets the `onset`, and
// `times` from it, with null for a frame that never appeared.
export async function play({ frames, periodMs, draw, stopped = () => false }, { refreshMs, nextFrame }, shown = {}) {
  const times = (shown.times = []);
  draw(0);
  for (let drawn = 0; ; ) {
    const now = await nextFrame();
    shown.onset ??= now;
    if (drawn === times.length) times.push(now - shown.onset);
    if (stopped()) return;
    const due = Math.floor((now - shown.onset + 1.5 * refreshMs) / periodMs);
    while (times.length < Math.min(due, frames)) times.push(null);
    if (due >= frames) return;
    if (due > drawn) draw((drawn = due));
  }
}
