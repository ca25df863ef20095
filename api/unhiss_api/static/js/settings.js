// What made a result: its preset, model, strength, learnt noise and other options.

import { everything, get, unless } from "./api.js";
import { cleaningOptions, describeOptions } from "./options.js";

const stretch = (text) => text.replace(/^:/, "0:").replace(/:$/, " s to the end").replace(/:(.+)/, " to $1 s");

/** Gives a function from a job's request to a list of [label, value]. It remembers names, so make one for each view. */
export async function settingsDescriber() {
  const [offered, models] = await Promise.all([cleaningOptions(), everything("/v1/models")]);
  const names = new Map(models.map((model) => [`/v1/models/${model.id}`, model.name]));
  async function nameAt(path) {
    if (!names.has(path)) names.set(path, (await get(path).catch(unless(404)))?.name);
    return names.get(path);
  }

  return async (request) => {
    const learnt = request.noise || request.noise_from;
    const model = request.model ?? (learnt ? "general-nmf" : models.find((each) => each.default).id);
    const [preset, ...options] = describeOptions(offered, request)
      .toSorted((a, b) => (b.name === "preset") - (a.name === "preset"))
      .map(({ name, label, said }) => [{ preset: "Preset", max_attenuation: "Strength" }[name] ?? label, said]);
    return [
      request.preset && preset,
      ["Model", (await nameAt(`/v1/models/${model}`)) ?? "one that has been deleted"],
      ...options,
      request.noise_from && ["Noise learnt from", stretch(request.noise_from)],
      request.noise && ["Noise learnt from", (await nameAt(`/v1/files/${request.noise}`))?.replace(/( s)\.flac$/, "$1") ?? "a deleted file"],
      request.range && ["Only", stretch(request.range)],
    ].filter(Boolean);
  };
}

/** Those fields of a job's request that say how to clean. */
export async function optionsOf(request) {
  const names = ["model", "noise", ...(await cleaningOptions()).map(({ name }) => name)];
  return Object.fromEntries(Object.entries(request).filter(([name]) => names.includes(name)));
}
