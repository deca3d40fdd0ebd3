// From degrees of visual angle to the screen. A seat is { screen_width_cm, distance_cm }, with the eye opposite the
// screen's centre. In full screen the window is as wide as the screen, so no size here depends on the browser's zoom.

import { say } from "../words.js";

const RADIANS = Math.PI / 180;

// Pixels to the right of the screen's centre and above it, for a point in degrees from fixation.
export function project(x, y, seat, widthPx) {
  const degrees = Math.hypot(x, y) || 1e-9;
  const scale = (seat.distance_cm * Math.tan(degrees * RADIANS) * widthPx) / seat.screen_width_cm / degrees;
  return [x * scale, y * scale];
}

export const lengthPx = (degrees, seat, widthPx) => 2 * project(degrees / 2, 0, seat, widthPx)[0];

export function polar(radius, angleDeg) {
  return [radius * Math.cos(angleDeg * RADIANS), radius * Math.sin(angleDeg * RADIANS)];
}

export function screenPx() {
  return { width_px: Math.round(innerWidth * devicePixelRatio), height_px: Math.round(innerHeight * devicePixelRatio) };
}

// Why the dots cannot be shown from this seat, or null if they can.
export function misfit(seat, { display, dots }, { width_px, height_px }) {
  const [centreX, centreY] = polar(display.eccentricity_deg, display.angle_deg);
  let reach = 0; // of the aperture's rim, as a share of the way to the screen's edge
  for (let angle = 0; angle < 360; angle += 2) {
    const [dx, dy] = polar(dots.radius_deg + dots.dot_deg / 2, angle);
    const [x, y] = project(centreX + dx, centreY + dy, seat, width_px);
    reach = Math.max(reach, Math.abs(x) / (width_px / 2), Math.abs(y) / (height_px / 2));
  }
  if (reach > 1) {
    const farthest = Math.floor(seat.distance_cm / reach);
    const distance = seat.distance_cm;
    return farthest >= display.nearest_cm ? say("misfit_far", { distance, farthest }) : say("misfit_small");
  }
  return lengthPx(dots.dot_deg, seat, width_px) < 1 ? say("misfit_coarse") : null;
}
