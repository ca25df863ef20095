// The versions of a recording that a player offers. playback.js says what a version is.

import { cleaned, unchanged } from "./excerpts.js";

// Taking the noise away makes a recording quieter. Past this, it was mostly noise, and matching would only lift what is left.
const MOST_LOST_DB = 6;
const SAFE_LUFS = -23; // Nothing is lifted above this, so that its peaks have room.

/** The gains in dB that make the original and the result equally loud. */
export function matchingGains({ input_lufs: before, output_lufs: output, gain_db: gain } = {}) {
  if (before == null || output == null) return [0, -Math.max(0, gain ?? 0)];
  const after = Math.max(output, before + (gain ?? 0) - MOST_LOST_DB);
  const target = Math.max(Math.min(before, after), Math.min(Math.max(before, after), SAFE_LUFS));
  return [target - before, target - after];
}

/** Of a recording that is cleaned as it plays. */
export function previewVersions(input, options) {
  const request = cleaned(input, options);
  return {
    original: { request: unchanged(input, options), part: "output" },
    cleaned: { request, part: "output" },
    removed: { request, part: "noise" },
  };
}

/** Of a finished result, which is played as it was stored. `input` or `output` is null if it is gone. */
export function resultVersions({ input, output, keptTracks, offset, report }, options) {
  const [gainDb, outputGainDb] = input && output ? matchingGains(report ?? {}) : [0, 0];
  const ofOutput = { raw: options.raw, tracks: keptTracks ? options.tracks : null };
  return {
    ...(input && { original: { request: unchanged(input, options), part: "output", offset, gainDb } }),
    ...(output && { cleaned: { request: unchanged(output, ofOutput), part: "output", gainDb: outputGainDb } }),
    ...(input && { removed: { request: cleaned(input, options), part: "noise", offset, gainDb, lazy: true } }),
  };
}
