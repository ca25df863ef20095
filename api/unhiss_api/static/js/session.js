// Whose page this is. All tabs share one cookie, so each tells the others when it changes.

import { call, get } from "./api.js";
import { h, hint } from "./dom.js";
import { field, form, wrong } from "./forms.js";
import { forgetUploads } from "./uploads.js";

const tabs = new BroadcastChannel("session");

export const currentOwner = async () => (await get("/session")).owner;

async function change(method, body) {
  await call(method, "/session", body);
  tabs.postMessage("changed");
}

/** Whether the key or the link's token was accepted. */
export const signIn = (secret) => change("POST", { secret }).then(() => true, (error) => [401, 422].includes(error.status) ? false : Promise.reject(error));
export const signOut = () => change("DELETE").then(forgetUploads);

/** Calls the listener whenever the owner may have changed. */
export function onDoubt(listener) {
  tabs.addEventListener("message", listener);
  for (const type of ["session-doubted", "focus"]) addEventListener(type, listener);
  addEventListener("pageshow", (event) => event.persisted && listener());
}

export const spentLinkNotice = (owner) =>
  h("p.notice", null, `That sign-in link has been used already, or has expired. You are still signed in as ${owner}.`);

export function signInView(afterSpentLink, onSignedIn) {
  async function submit(data) {
    if (!(await signIn(data.get("key")))) throw wrong("key", "this key is unknown, or has been revoked");
    onSignedIn();
  }
  return form("form.card.narrow", submit,
    h("h1", null, afterSpentLink ? "This link no longer works" : "Sign in"),
    afterSpentLink
      ? h("p", null, "A sign-in link works once, for 15 minutes. Your files and jobs are still there. Enter a key, or start the service again for a new link.")
      : hint("Open the link that the service printed when it started, or enter a key."),
    field("Key", h("input", { name: "key", type: "password", required: true, autocomplete: "current-password" }),
      h("span.hint", null, "To make one, run ", h("code", null, "unhiss keys create admin"), ", or name another owner.")),
    h("button.primary", null, "Sign in"),
  );
}
