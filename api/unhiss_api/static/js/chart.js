// The loss curve.

import { h, hint } from "./dom.js";

export function lossChart(curve) {
  const heldOut = curve.filter((point) => point.validation_loss !== null);
  const values = [...curve.map((point) => point.loss), ...heldOut.map((point) => point.validation_loss)];
  const [low, high, lastStep] = [Math.min(...values), Math.max(...values), curve.at(-1).step];
  const y = (value) => (100 * (high - value)) / (high - low || 1);
  const line = (selector, points, key) =>
    h(selector, { points: points.map((point) => `${(100 * point.step) / lastStep},${y(point[key])}`).join(" ") });
  const rule = (value) => {
    const height = `${5 + 0.9 * y(value)}%`;
    return [h("line", { x1: 40, x2: "100%", y1: height, y2: height }), h("text", { y: height, dy: 4 }, value.toFixed(2))];
  };
  return [
    h("svg.chart", { role: "img", "aria-label": `Loss, from ${curve[0].loss.toFixed(2)} to ${curve.at(-1).loss.toFixed(2)}` },
      [low, (low + high) / 2, high].map(rule),
      h("svg", { x: "12%", y: "5%", width: "88%", height: "90%", viewBox: "0 0 100 100", preserveAspectRatio: "none", overflow: "visible" },
        line("polyline", curve, "loss"),
        line("polyline.held-out", heldOut, "validation_loss"),
      ),
    ),
    hint(`Loss over ${lastStep.toLocaleString()} steps: grey on training audio, green on held-out audio. Lower is better.`),
  ];
}
