// The player: the versions of a recording at one position, over its timeline, a waveform and a spectrogram.

import { complain, dismiss } from "./alerts.js";
import { sleep } from "./api.js";
import { fill, h, hint, place } from "./dom.js";
import { button, choices, field, form, toNumber, wrong } from "./forms.js";
import { Playback, WINDOW_SECONDS } from "./playback.js";
import { drawSpectrogram, drawWaveform, highest, peaks, spectrogram, TOP_HZ } from "./scope.js";
import { timeline } from "./timeline.js";
import { clock } from "./words.js";

const COLUMNS = 1000;
const LABELS = { original: "Original", cleaned: "Cleaned", removed: "Removed noise" };
const SHORTEST_NOISE_SECONDS = 0.5;
const pictures = new WeakMap();

function pictureOf(buffer, gain) {
  if (!pictures.has(buffer)) {
    const channels = Array.from({ length: buffer.numberOfChannels }, (_, channel) => buffer.getChannelData(channel));
    pictures.set(buffer, { wave: peaks(channels, COLUMNS), spectrum: spectrogram(channels.slice(0, 2), buffer.sampleRate, COLUMNS) });
  }
  const { wave, spectrum } = pictures.get(buffer);
  return { wave: wave.map((peak) => gain * peak), spectrum: { ...spectrum, power: spectrum.power.map((power) => gain ** 2 * power) } };
}

function across(event) {
  const box = event.currentTarget.getBoundingClientRect();
  return Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
}

/** `learn` is {label, action}, and the action gets the stretch that was marked. */
function stretchForm(learn) {
  const [from, to] = ["from", "to"].map((name) => h("input", { name, inputmode: "decimal", required: true }));
  function submit() {
    const [start, end] = [from, to].map(({ name, value }) => {
      if (!(toNumber(value) >= 0)) throw wrong(name, "enter seconds, such as 2.5");
      return toNumber(value);
    });
    if (end - start < SHORTEST_NOISE_SECONDS) throw wrong("to", "mark half a second or more");
    return learn.action(start, end);
  }
  const element = form("form.row.learn", submit,
    hint("For a steady hum or whine that is still there: drag over a stretch where nobody speaks."),
    field("Noise from (s)", from),
    field("to (s)", to),
    h("button", null, learn?.label),
  );
  return { element, from, to };
}

/** `whole` is {seconds, outline, events}, as far as they are known. `use` changes the versions and keeps the place. */
export function player(versions, whole, learn, signal) {
  const playback = new Playback(versions, whole.seconds, signal);
  const seek = (to) => playback.seek(to).catch(complain);
  const [line, marked] = [timeline(whole, seek), stretchForm(learn)];
  let [shown, dragFrom] = [{ index: -1 }, null];

  function change(changes) {
    playback.change(changes).catch(complain);
    show(playback.index);
  }
  function toggle() {
    dismiss();
    if (playback.playing) playback.pause();
    else playback.play().catch(complain);
    update();
  }
  const [play, time] = [h("button.primary", { type: "button", onclick: toggle }, "Play"), h("span.clock")];
  const offered = Object.keys(versions).map((value) => ({ value, label: LABELS[value], checked: value === playback.heard }));
  const heard = Object.assign(choices(null, "radio", "heard", offered), { ariaLabel: "What to hear", hidden: offered.length < 2 });
  heard.addEventListener("change", (event) => change({ heard: event.target.value }));
  const matching = h("input", { type: "checkbox", checked: true, onchange: () => change({ matched: matching.checked }) });
  const [wave, spectrum] = ["waveform", "spectrogram"].map((kind) => h(`canvas.${kind}`, { role: "img", "aria-label": kind }));
  const [playhead, stretch, busy] = ["playhead", "stretch", "busy"].map((kind) => h(`div.${kind}`));

  const at = (event) => shown.start + across(event) * shown.seconds;
  const isDrag = (event) => learn && dragFrom !== null && Math.abs(at(event) - dragFrom) > shown.seconds / 200;
  const pointer = {
    onpointerdown(event) {
      dragFrom = shown.buffers ? at(event) : null;
      if (shown.buffers) event.currentTarget.setPointerCapture(event.pointerId);
    },
    onpointermove(event) {
      if (!isDrag(event)) return;
      [marked.from.value, marked.to.value] = [Math.min, Math.max].map((pick) => pick(dragFrom, at(event)).toFixed(2));
      marked.element.dispatchEvent(new Event("input"));
    },
    onpointerup(event) {
      if (dragFrom !== null && !isDrag(event)) seek(dragFrom);
      dragFrom = null;
    },
    onpointercancel: () => (dragFrom = null),
  };

  function paint() {
    line.paint(playback.gainOf("original"), playback.gainOf("cleaned"));
    const [name, buffers] = [playback.heard, shown.buffers];
    if (!buffers?.[name]) return;
    const [behind, current] = [buffers.original ? "original" : name, name].map((each) => pictureOf(buffers[each], playback.gainOf(each)));
    drawWaveform(wave, behind.wave, current.wave);
    drawSpectrogram(spectrum, current.spectrum, highest(behind.spectrum.power));
  }

  async function show(index) {
    const isElsewhere = index !== shown.index;
    const wanted = (shown = { index, start: index * WINDOW_SECONDS, seconds: isElsewhere ? WINDOW_SECONDS : shown.seconds });
    fill(Object.assign(busy, { hidden: false }), "Preparing the sound…");
    if (isElsewhere && index) await sleep(120); // Passes over windows that a drag only crosses.
    try {
      const buffers = wanted === shown && (await playback.window(index));
      if (wanted !== shown) return;
      Object.assign(shown, { buffers, seconds: buffers[playback.heard]?.duration ?? shown.seconds });
      busy.hidden = true;
      paint();
      if (playback.seconds === Infinity) playback.window(index + 1).catch(() => {}); // It may end just there.
    } catch (error) {
      if (wanted === shown && !signal.aborted) fill(busy, h("span.error", { role: "alert" }, error.message), button("Try again", () => void show(index)));
    }
  }

  function update() {
    if (playback.index !== shown.index) show(playback.index);
    const [{ position, seconds }, end] = [playback, shown.start + shown.seconds];
    const share = (moment) => (moment - shown.start) / shown.seconds;
    // A file that does not state its length still lets one jump ahead.
    line.show(position, Number.isFinite(seconds) ? seconds : 60 * 2 ** Math.ceil(Math.log2(1 + end / 30)), [shown.start, end]);
    for (const [element, text] of [
      [play, playback.playing ? "Pause" : "Play"],
      [time, clock(position) + (Number.isFinite(seconds) ? ` / ${clock(seconds)}` : "")],
    ]) {
      if (element.textContent !== text) element.textContent = text;
    }
    place(playhead, share(position));
    const [from, to] = [marked.from.value, marked.to.value];
    place(stretch, share(from), share(to)).hidden = !(from && +to > +from);
  }

  function follow() {
    if (signal.aborted) return;
    update();
    setTimeout(follow, playback.playing || dragFrom !== null ? 30 : 100);
  }
  follow();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint, { signal });

  const element = h("div.stack", null,
    h("div.row.transport", null, play, heard, time),
    line.element,
    h("div.scope.detail", pointer, wave, spectrum, h("span.axis", null, `${TOP_HZ / 1000} kHz`), stretch, playhead, busy),
    Object.values(versions).some(({ gainDb }) => gainDb) && field("Match the loudness", matching, "For listening only, since the louder of two always seems the better."),
    line.list,
    learn && marked.element,
  );
  requestAnimationFrame(paint);
  return { element, use: (others) => change({ versions: others }) };
}
