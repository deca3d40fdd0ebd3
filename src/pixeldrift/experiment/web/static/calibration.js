// Finds the screen's width in centimetres and the viewing distance, in full screen.

import { misfit, screenPx } from "./geometry.js";
import { choose, element, fullScreen, show } from "./screens.js";

const CARD_CM = 8.56;
const INCH_CM = 2.54;
const NARROWEST_CM = 10;
const WIDEST_CM = 200;

// A calibration holds for one screen. Another monitor almost always reports another size.
export const screenKey = () => `pixeldrift-screen-${screen.width}x${screen.height}`;

function numberField(text, properties) {
  const input = element("input", { type: "number", step: "any", required: true, ...properties });
  return [element("label", {}, text, input), input];
}

// Each method resolves with the screen's width in cm, or with null if the person prefers the other.
async function byCard(widthCm) {
  const card = element("div", { className: "card" });
  // The slider is the card's share of the screen's width, so the card keeps its size whatever the zoom.
  const range = { min: (100 * CARD_CM) / WIDEST_CM, max: 50, step: 0.02 };
  const slider = element("input", { type: "range", ariaLabel: "Size of the card", ...range });
  slider.value = (100 * CARD_CM) / (widthCm ?? 40);
  slider.oninput = () => (card.style.width = `${slider.value}vw`);
  slider.oninput();
  const how = "Hold a bank card to the screen. Move the slider, or press ← and →, until the blue card is as wide.";
  show("card", "Measure your screen", how);
  const other = await choose(["They match", "I know my screen's size"], slider, card);
  return other ? null : (100 * CARD_CM) / slider.value;
}

async function byDiagonal(widthCm) {
  const cmPerInch = (INCH_CM * screen.width) / Math.hypot(screen.width, screen.height);
  const range = { min: Math.ceil(NARROWEST_CM / cmPerInch), max: Math.floor(WIDEST_CM / cmPerInch) };
  const value = widthCm ? (widthCm / cmPerInch).toFixed(1) : "";
  const [label, inches] = numberField("Diagonal in inches", { ...range, value });
  show("diagonal", "Measure your screen", "Enter this screen's size from corner to corner, without its frame.");
  return (await choose(["Continue", "Use a bank card"], label)) ? null : inches.valueAsNumber * cmPerInch;
}

async function screenWidth() {
  let { calibration = "card", screen_width_cm: saved } = JSON.parse(localStorage.getItem(screenKey())) ?? {};
  for (;;) {
    await fullScreen();
    const width = await (calibration === "card" ? byCard : byDiagonal)(saved);
    if (width === null) calibration = calibration === "card" ? "diagonal" : "card";
    else if (document.fullscreenElement) return { calibration, screen_width_cm: Number(width.toFixed(2)) };
  }
}

async function distance({ distance_cm, nearest_cm, farthest_cm }) {
  const [label, input] = numberField("Distance in cm", { min: nearest_cm, max: farthest_cm });
  show(
    "distance",
    "Measure your distance",
    `Sit with your eyes about ${distance_cm} cm (${Math.round(distance_cm / INCH_CM)} inches) from the middle of the ` +
      "screen. Measure the distance and enter it. Then stay there for the whole sitting.",
  );
  await choose(["Continue"], label);
  return input.valueAsNumber;
}

// Resolves only with a seat from which the dots fit on the screen.
export async function calibrate(settings) {
  for (;;) {
    const width = await screenWidth();
    localStorage.setItem(screenKey(), JSON.stringify(width));
    const seat = { ...width, distance_cm: await distance(settings.display) };
    await fullScreen();
    const problem = misfit(seat, settings, screenPx());
    if (!problem) return seat;
    show("misfit", "The dots do not fit this screen", problem);
    await choose(["Measure again"]);
  }
}
