// Notices that the person has been away, after which they may sit elsewhere. It fires "away" on the window.

const AWAY_MS = 30 * 60 * 1000;

let lastInput = Date.now(); // unlike a timer, this clock runs while the computer sleeps
export let absences = 0;

function notice() {
  if (Date.now() - lastInput > AWAY_MS) {
    absences += 1;
    dispatchEvent(new Event("away"));
  }
  lastInput = Date.now();
}

// It captures, so that it hears of the first key press before a trial takes that for an answer.
for (const event of ["keydown", "pointerdown"]) addEventListener(event, notice, { capture: true });
