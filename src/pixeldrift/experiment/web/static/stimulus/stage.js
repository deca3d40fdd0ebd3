// Draws a trial on the full-screen canvas.

import { sides } from "../words.js";
import { lengthPx, polar, project } from "./geometry.js";

export class Stage {
  constructor(state, setup) {
    const [left, right] = sides(state);
    this.labels = [`${left.key}  ${left.name}`, `${right.name}  ${right.key}`];
    this.settings = state.settings;
    this.setup = setup;
    this.canvas = document.querySelector("canvas");
    Object.assign(this.canvas, { width: setup.width_px, height: setup.height_px });
    this.pen = this.canvas.getContext("2d", { alpha: false });
    this.pen.translate(setup.width_px / 2, setup.height_px / 2);
    this.blank();
  }

  #px(degrees) {
    return lengthPx(degrees, this.setup, this.setup.width_px);
  }

  blank() {
    const { width, height } = this.canvas;
    this.pen.fillStyle = this.settings.display.background;
    this.pen.fillRect(-width / 2, -height / 2, width, height);
    this.pen.fillStyle = this.settings.display.dot_color;
  }

  fixation() {
    const arm = this.#px(this.settings.display.fixation_deg) / 2;
    this.blank();
    this.pen.fillRect(-arm, -arm / 6, 2 * arm, arm / 3);
    this.pen.fillRect(-arm / 6, -arm, arm / 3, 2 * arm);
  }

  // `positions` holds x and y of each dot in turn, in degrees from the aperture's centre.
  dots(positions) {
    const { display, dots } = this.settings;
    const [centreX, centreY] = polar(display.eccentricity_deg, display.angle_deg);
    const radius = this.#px(dots.dot_deg) / 2;
    this.fixation();
    for (let i = 0; i < positions.length; i += 2) {
      const [x, y] = project(centreX + positions[i], centreY + positions[i + 1], this.setup, this.setup.width_px);
      this.pen.beginPath();
      this.pen.arc(x, -y, radius, 0, 2 * Math.PI);
      this.pen.fill();
    }
  }

  options() {
    this.blank();
    Object.assign(this.pen, { font: `${this.#px(0.7)}px system-ui, sans-serif`, textBaseline: "middle" });
    for (const [side, align] of ["right", "left"].entries()) {
      this.pen.textAlign = align;
      this.pen.fillText(this.labels[side], (2 * side - 1) * this.#px(1.5), 0);
    }
  }

  // The tick and the cross are for people who cannot tell red from green.
  feedback(correct) {
    const radius = this.#px(this.settings.display.feedback_deg) / 2;
    const mark = new Path2D(correct ? "M-.4 0L-.1 .3L.4 -.3" : "M-.3 -.3L.3 .3M-.3 .3L.3 -.3");
    this.blank();
    this.pen.save();
    this.pen.scale(radius, radius);
    Object.assign(this.pen, { fillStyle: correct ? "#12a63a" : "#d62222", strokeStyle: "white", lineWidth: 0.12 });
    this.pen.fill(new Path2D("M1 0A1 1 0 0 0 -1 0A1 1 0 0 0 1 0"));
    this.pen.stroke(mark);
    this.pen.restore();
  }
}
