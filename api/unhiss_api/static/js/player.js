// The player: original, cleaned and removed noise at one position, over a waveform and a spectrogram.

import { startAndShow } from "./api.js";
import { choices, complain, field, form, h, hint } from "./dom.js";
import { MIXES, Playback, WINDOW_SECONDS } from "./playback.js";
import { drawSpectrogram, drawWaveform, highest, peaks, spectrogram, TOP_HZ } from "./scope.js";
import { clock } from "./words.js";

const COLUMNS = 1000;
const LABELS = { original: "Original", cleaned: "Cleaned", removed: "Removed noise" };
const SHORTEST_NOISE_SECONDS = 0.5;

function pictures([speech, noise], mix) {
  const channels = Array.from({ length: speech.numberOfChannels }, (_, channel) => {
    const [[ofSpeech, ofNoise], rest] = [MIXES[mix], noise.getChannelData(channel)];
    return speech.getChannelData(channel).map((sample, n) => ofSpeech * sample + ofNoise * rest[n]);
  });
  return { wave: peaks(channels, COLUMNS), spectrum: spectrogram(channels.slice(0, 2), speech.sampleRate, COLUMNS) };
}

function place(element, from, to) {
  element.style.left = `${100 * from}%`;
  if (to !== undefined) element.style.width = `${100 * (to - from)}%`;
}

function across(event) {
  const box = event.currentTarget.getBoundingClientRect();
  return Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
}

/** `options` are those of an enhance job. `seconds` and `outline` are known once the file has been cleaned. */
export function player({ fileId, options, seconds, outline }, signal) {
  const playback = new Playback(fileId, options, seconds ?? Infinity, signal);
  const seek = (to) => playback.seek(to).catch(complain);
  let [mix, shown, dragFrom] = ["cleaned", { index: -1 }, null];
  playback.mix = mix;

  const toggle = () => (playback.playing ? playback.pause() : playback.play().catch(complain));
  const play = h("button.primary", { type: "button", onclick: toggle }, "Play");
  const time = h("span.clock");
  const mixes = choices(null, "radio", "mix", Object.entries(LABELS).map(([value, label]) => ({ value, label, checked: value === mix })));
  mixes.ariaLabel = "What to hear";
  mixes.addEventListener("change", (event) => {
    playback.mix = mix = event.target.value;
    paint();
  });
  const slider = h("input.seek", { type: "range", step: "any", value: 0, "aria-label": "Position", oninput: () => seek(+slider.value) });
  const [wave, spectrum, whole] = ["wave", "spectrogram", "outline"].map((kind) => h(`canvas.${kind}`, { role: "img", "aria-label": kind }));
  const [playhead, stretch, viewed, busy] = ["playhead", "stretch", "stretch", "busy"].map((kind) => h(`div.${kind}`));

  const [from, to] = ["from", "to"].map((name) => h("input", { name, type: "number", min: 0, step: "any", required: true }));
  const learn = async () => {
    if (to.value - from.value < SHORTEST_NOISE_SECONDS) throw new Error("Mark half a second of noise or more.");
    const own = { model: null, noise: null, noise_from: `${from.value}:${to.value}` };
    await startAndShow({ ...options, ...own, type: "enhance", inputs: [{ file: fileId }] });
  };
  const at = (event) => shown.start + across(event) * shown.seconds;
  const isDrag = (event) => dragFrom !== null && Math.abs(at(event) - dragFrom) > shown.seconds / 200;
  const pointer = {
    onpointerdown(event) {
      dragFrom = shown.buffers ? at(event) : null;
      event.currentTarget.setPointerCapture(event.pointerId);
    },
    onpointermove(event) {
      if (isDrag(event)) [from.value, to.value] = [Math.min, Math.max].map((pick) => pick(dragFrom, at(event)).toFixed(2));
    },
    onpointerup(event) {
      if (dragFrom !== null && !isDrag(event)) seek(dragFrom);
      dragFrom = null;
    },
    onpointercancel: () => (dragFrom = null),
  };

  function paint() {
    if (!shown.buffers) return;
    const [original, current] = ["original", mix].map((name) => (shown[name] ??= pictures(shown.buffers, name)));
    drawWaveform(wave, original.wave, current.wave);
    drawSpectrogram(spectrum, current.spectrum, highest(original.spectrum.power));
    if (outline) drawWaveform(whole, outline.input, outline.output);
  }

  async function show(index) {
    const wanted = (shown = { index, start: index * WINDOW_SECONDS, seconds: WINDOW_SECONDS });
    Object.assign(busy, { hidden: false, textContent: "Preparing the sound…" });
    await new Promise((resolve) => setTimeout(resolve, index && 120)); // Passes over windows that a drag only crosses.
    try {
      const buffers = wanted === shown && (await playback.window(index));
      if (wanted !== shown) return;
      Object.assign(shown, { buffers, seconds: buffers[0].duration });
      busy.hidden = true;
      paint();
    } catch (error) {
      if (wanted === shown) busy.textContent = error.message;
    }
  }

  function follow() {
    if (signal.aborted) return;
    if (playback.index !== shown.index) show(playback.index);
    const [{ position }, known] = [playback, Number.isFinite(playback.seconds)];
    const share = (moment) => (moment - shown.start) / shown.seconds;
    slider.max = known ? playback.seconds : shown.start + WINDOW_SECONDS;
    slider.value = position;
    for (const [element, text] of [
      [play, playback.playing ? "Pause" : "Play"],
      [time, clock(position) + (known ? ` / ${clock(playback.seconds)}` : "")],
    ]) {
      if (element.textContent !== text) element.textContent = text;
    }
    place(playhead, share(position));
    place(viewed, shown.start / seconds, (shown.start + shown.seconds) / seconds);
    stretch.hidden = !(from.value && +to.value > +from.value);
    place(stretch, share(from.value), share(to.value));
    requestAnimationFrame(follow);
  }
  follow();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint, { signal });

  return h("div.stack", null,
    h("div.row.transport", null, play, mixes, time),
    outline && seconds > WINDOW_SECONDS && h("div.scope", { onclick: (event) => seek(across(event) * seconds) }, whole, viewed),
    h("div.scope.detail", pointer, wave, spectrum, h("span.axis", null, `${TOP_HZ / 1000} kHz`), stretch, playhead, busy),
    slider,
    form("form.row.learn", learn,
      field("Noise from (s)", from),
      field("to (s)", to),
      h("button", null, "Learn this noise and clean"),
      hint("For a steady hum or whine that is still there: drag over a stretch where nobody speaks."),
    ),
  );
}
