// A recording of any length, played in short windows. Its versions play side by side, so switching only changes gains.
//
// A version is {request, part, offset, gainDb, lazy}: what to ask for, whether to take its output or its noise, where
// in that file the recording starts, the gain that matches its loudness, and whether to fetch it only while it is heard.

import { excerpt } from "./excerpts.js";

export const WINDOW_SECONDS = 20;
const EXCERPTS_KEPT = 10;
const factorOf = (decibels) => 10 ** (decibels / 20);

export class Playback {
  playing = false;
  #audio = new AudioContext();
  #gains = {};
  #excerpts = new Map();
  #sources = new Set();
  #pausedAt = 0;
  #origin = null; // The audio clock's time at the recording's start, while it plays.
  #turn = 0;
  #end = Infinity;

  /** `heard` names one of `versions`. Without `seconds`, the length is learnt from the excerpts. */
  constructor(versions, seconds, signal) {
    Object.assign(this, { versions, signal, heard: "cleaned" in versions ? "cleaned" : "original", matched: true });
    this.#end = seconds ?? Infinity;
    for (const name of Object.keys(versions)) (this.#gains[name] = new GainNode(this.#audio, { gain: 0 })).connect(this.#audio.destination);
    this.#setGains();
    signal.addEventListener("abort", () => (this.pause(), this.#audio.close()));
  }

  /** Infinity while it is not known. */
  get seconds() {
    return this.#end;
  }

  get position() {
    const played = this.#origin === null ? 0 : this.#audio.currentTime - this.#origin;
    return Math.min(this.seconds, Math.max(this.#pausedAt, played));
  }

  get index() {
    return Math.floor(Math.max(0, Math.min(this.position, this.seconds - 0.001)) / WINDOW_SECONDS);
  }

  gainOf(name) {
    return this.matched ? factorOf(this.versions[name]?.gainDb ?? 0) : 1;
  }

  /** Changes `heard`, `matched` or `versions`, and keeps the position. */
  async change(changes) {
    const before = JSON.stringify(this.#wanted());
    Object.assign(this, changes);
    this.#setGains();
    if (JSON.stringify(this.#wanted()) !== before) await this.seek(this.position);
  }

  #setGains() {
    for (const [name, { gain }] of Object.entries(this.#gains)) {
      gain.setTargetAtTime(name === this.heard ? this.gainOf(name) : 0, this.#audio.currentTime, 0.004);
    }
  }

  #wanted() {
    return Object.entries(this.versions).filter(([name, version]) => !version.lazy || name === this.heard);
  }

  /** The buffer of each version, by name. A version that has ended has none. */
  async window(index) {
    const buffers = this.#wanted().map(async ([name, version]) => [name, (await this.#excerpt(version, index))?.[version.part]]);
    return Object.fromEntries((await Promise.all(buffers)).filter(([, buffer]) => buffer));
  }

  #excerpt(version, index) {
    const key = JSON.stringify([version.request, index]);
    const buffers = this.#excerpts.get(key) ?? this.#fetch(version, index * WINDOW_SECONDS);
    this.#excerpts.delete(key);
    this.#excerpts.set(key, buffers);
    if (this.#excerpts.size > EXCERPTS_KEPT) this.#excerpts.delete(this.#excerpts.keys().next().value);
    buffers.catch(() => this.#excerpts.delete(key));
    return buffers;
  }

  async #fetch({ request, offset = 0 }, start) {
    const found = await excerpt(request, offset + start, offset + start + WINDOW_SECONDS, this.signal);
    const isLast = !found || found.seconds < WINDOW_SECONDS - 0.001;
    if (isLast) this.#end = Math.min(this.#end, start + (found?.seconds ?? 0));
    else if (this.#end === Infinity) this.#end = found.report?.recording_seconds ?? Infinity;
    if (!found) return null;
    const [output, noise] = await Promise.all([found.output, found.noise].map((bytes) => bytes && this.#audio.decodeAudioData(bytes)));
    // A gain that was found for these few seconds would make the level jump from window to window.
    if (found.report?.gain_db) scale(output, factorOf(-found.report.gain_db));
    return { output, noise };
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
    if (wasPlaying && this.#pausedAt < this.seconds) await this.play();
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
        if (Object.keys(buffers).length) ended = this.#schedule(buffers, index * WINDOW_SECONDS);
        await previous; // Stays one window ahead.
      }
      await ended;
      if (turn === this.#turn) this.#pausedAt = this.seconds;
    } catch (error) {
      if (turn === this.#turn) throw error;
    } finally {
      if (turn === this.#turn) this.pause();
    }
  }

  #schedule(buffers, start) {
    const [from, soon] = [Math.max(start, this.#pausedAt), this.#audio.currentTime + 0.03];
    if (this.#origin === null || this.#origin + from < soon) [this.#origin, this.#pausedAt] = [soon - from, from];
    const played = Object.entries(buffers).map(([name, buffer]) => {
      const source = new AudioBufferSourceNode(this.#audio, { buffer });
      this.#sources.add(source);
      source.connect(this.#gains[name]);
      source.start(this.#origin + from, from - start, Math.max(0, Math.min(start + WINDOW_SECONDS, this.seconds) - from));
      return new Promise((resolve) => (source.onended = () => resolve(this.#sources.delete(source))));
    });
    return Promise.all(played);
  }
}

function scale(buffer, factor) {
  for (let channel = 0; channel < buffer.numberOfChannels; channel++) {
    buffer.copyToChannel(buffer.getChannelData(channel).map((sample) => factor * sample), channel);
  }
}
