// A recording of any length, played in short windows that the service cleans on demand.
// Each comes as two FLAC files, speech and noise. Their sum is the original, so switching is only a change of gains.

import { bytesOf, call, get, isLive, poll } from "./api.js";

export const WINDOW_SECONDS = 20;
export const MIXES = { original: [1, 1], cleaned: [1, 0], removed: [0, 1] };
const WINDOWS_KEPT = 4;

export class Playback {
  #audio = new AudioContext();
  #gains = [0, 1].map(() => new GainNode(this.#audio));
  #windows = new Map();
  #sources = new Set();
  #pausedAt = 0;
  #origin = null; // The audio clock's time at the recording's start, while it plays.
  #turn = 0;

  /** `seconds` is Infinity until the end has been seen. */
  constructor(fileId, options, seconds, signal) {
    Object.assign(this, { fileId, options, seconds, signal, playing: false });
    for (const gain of this.#gains) gain.connect(this.#audio.destination);
    signal.addEventListener("abort", () => this.#audio.close());
  }

  get position() {
    if (this.#origin === null) return this.#pausedAt;
    return Math.min(this.seconds, Math.max(this.#pausedAt, this.#audio.currentTime - this.#origin));
  }

  get index() {
    return Math.floor(Math.max(0, Math.min(this.position, this.seconds - 0.001)) / WINDOW_SECONDS);
  }

  set mix(name) {
    MIXES[name].forEach((value, part) => this.#gains[part].gain.setTargetAtTime(value, this.#audio.currentTime, 0.004));
  }

  /** The buffers of speech and noise. */
  window(index) {
    const buffers = this.#windows.get(index) ?? this.#fetch(index);
    this.#windows.delete(index);
    this.#windows.set(index, buffers);
    if (this.#windows.size > WINDOWS_KEPT) this.#windows.delete(this.#windows.keys().next().value);
    buffers.catch(() => this.#windows.delete(index));
    return buffers;
  }

  async #fetch(index) {
    const start = index * WINDOW_SECONDS;
    const range = `${start}:${start + WINDOW_SECONDS}`;
    const request = { ...this.options, type: "enhance", inputs: [{ file: this.fileId }], range };
    const extras = { format: "flac", keep_noise: true, transient: true, loudness: null, dnsmos: false };
    const path = `/v1/jobs/${(await call("POST", "/v1/jobs", { ...request, ...extras })).id}`;
    await poll(this.signal, async () => isLive(await get(path)), 200);
    try {
      const [item] = (await get(`${path}/items`)).items;
      if (item.error) throw new Error(item.error);
      if (item.seconds < WINDOW_SECONDS) this.seconds = start + item.seconds;
      return await Promise.all([item.output, item.noise].map(async (id) => this.#audio.decodeAudioData(await bytesOf(id))));
    } finally {
      await call("DELETE", path);
    }
  }

  pause() {
    this.#pausedAt = this.position;
    this.#origin = null;
    this.playing = false;
    this.#turn++;
    for (const source of this.#sources) source.stop();
  }

  async seek(seconds) {
    const wasPlaying = this.playing;
    this.pause();
    this.#pausedAt = Math.max(0, Math.min(seconds, this.seconds));
    if (wasPlaying) await this.play();
  }

  async play() {
    if (this.#pausedAt >= this.seconds) this.#pausedAt = 0;
    const turn = ++this.#turn;
    this.playing = true;
    try {
      await this.#audio.resume();
      let ended = Promise.resolve();
      for (let index = this.index; index * WINDOW_SECONDS < this.seconds && turn === this.#turn; index++) {
        const buffers = await this.window(index);
        if (turn !== this.#turn) return;
        const previous = ended;
        ended = this.#schedule(buffers, index * WINDOW_SECONDS);
        await previous; // Stays one window ahead.
      }
      await ended;
      if (turn === this.#turn) this.#pausedAt = this.seconds;
    } finally {
      if (turn === this.#turn) this.pause();
    }
  }

  #schedule(buffers, start) {
    const [from, soon] = [Math.max(start, this.#pausedAt), this.#audio.currentTime + 0.03];
    if (this.#origin === null || this.#origin + from < soon) [this.#origin, this.#pausedAt] = [soon - from, from];
    const played = buffers.map((buffer, part) => {
      const source = new AudioBufferSourceNode(this.#audio, { buffer });
      this.#sources.add(source);
      source.connect(this.#gains[part]);
      source.start(this.#origin + from, from - start);
      return new Promise((resolve) => (source.onended = () => resolve(this.#sources.delete(source))));
    });
    return Promise.all(played);
  }
}
