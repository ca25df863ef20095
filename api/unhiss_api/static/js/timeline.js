// The whole recording as one line, with what was kept and repaired marked under it.

import { folded, h, hint, place } from "./dom.js";
import { drawWaveform } from "./scope.js";
import { clock, count, dotted, measure } from "./words.js";

const REPAIRS = { hum: "Hum removed", clipping: "Clipping repaired", clicks: "Clicks repaired" };
const LISTED = 200;

export const eventName = (kind) => REPAIRS[kind] ?? `${kind[0].toUpperCase()}${kind.slice(1)} kept`;
const span = ({ start, end }) => (clock(start) === clock(end) ? clock(start) : `${clock(start)} to ${clock(end)}`);
const details = (event) => dotted(span(event), measure(event.hz, "Hz"), event.count && count(event.count, event.kind === "clipping" ? "peak" : "click"));

/** `outline` and `events` are known once the file has been cleaned. */
export function timeline({ seconds, outline, events = [] }, seek) {
  const slider = h("input.seek", { type: "range", step: "any", value: 0, "aria-label": "Position", oninput: () => seek(+slider.value) });
  const [canvas, viewed] = [h("canvas.outline", { "aria-hidden": "true" }), h("div.stretch")];

  // The list says the same to a keyboard or a screen reader.
  function lane(kind) {
    const mark = (event) =>
      place(
        h("span.mark", { title: `${eventName(event.kind)}: ${details(event)}`, onclick: () => seek(event.start) }),
        event.start / seconds,
        event.end / seconds,
      );
    const marks = events.filter((event) => event.kind === kind).map(mark);
    return h(`div.lane.${kind in REPAIRS ? "repaired" : "kept"}`, { "aria-hidden": "true" }, marks, hint(eventName(kind)));
  }
  const row = (event) =>
    h("li", null, h("button.quiet", { type: "button", onclick: () => seek(event.start) }, eventName(event.kind)), hint(details(event)));

  return {
    element: h("div.timeline", null,
      h("div.scope", null, outline ? canvas : h("div.outline.hint", null, "The whole recording. Click to jump."), viewed, slider),
      [...new Set(events.map((event) => event.kind))].map(lane),
    ),
    list: events.length > 0 && folded(`What was kept and repaired (${events.length.toLocaleString()})`,
      h("ul.list.events", null, events.slice(0, LISTED).map(row)),
      events.length > LISTED && hint(`These are the first ${LISTED}. The labels have them all.`),
    ),
    paint: (...gains) => outline && drawWaveform(canvas, ...[outline.input, outline.output].map((peaks, side) => peaks.map((peak) => gains[side] * peak))),
    show(position, length, [from, to]) {
      [slider.max, slider.value, slider.ariaValueText] = [length, position, clock(position)];
      place(viewed, from / length, to / length).hidden = to - from >= length - 0.1;
    },
  };
}
