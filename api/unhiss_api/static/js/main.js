// Signing in, and showing the view that the address names.

import { call, get } from "./api.js";
import { complain, empty, field, fill, form, h, hint } from "./dom.js";
import { cleanView } from "./views/clean.js";
import { compareView } from "./views/compare.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { listenView } from "./views/listen.js";
import { trainView } from "./views/train.js";

const VIEWS = [
  [/^#\/jobs\/(\w+)\/(\d+)$/, listenView],
  [/^#\/jobs\/(\w+)$/, jobView],
  [/^#\/jobs$/, jobsView],
  [/^#\/train$/, trainView],
  [/^#\/compare$/, compareView],
  [/^(?:#\/clean\/([\w-]+)$)?/, cleanView],
];
const [main, nav, signOut] = ["main", "nav", "#sign-out"].map((selector) => document.querySelector(selector));
let [leaving, owner] = [new AbortController(), null];

async function signIn(secret) {
  await call("POST", "/session", { secret });
  ({ owner } = await get("/session"));
}

function signInView() {
  return form("form.card.narrow", (data) => signIn(data.get("key")).then(route),
    h("h1", null, "Sign in"),
    hint("Open the link that the service printed when it started, or enter a key."),
    field("Key", h("input", { name: "key", type: "password", required: true, autocomplete: "current-password" })),
    h("button.primary", null, "Sign in"),
  );
}

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  fill(document.querySelector("#alerts"));
  fill(main, empty("Loading…"));
  const token = location.hash.match(/^#\/sign-in\/(\w+)$/)?.[1];
  if (token) {
    history.replaceState(null, "", "#/clean");
    await signIn(token).catch((error) => owner || complain(error));
  }
  nav.hidden = signOut.hidden = !owner;
  for (const link of nav.children) link.ariaCurrent = (location.hash || "#/clean").startsWith(link.hash) ? "page" : null;

  const [pattern, view] = VIEWS.find(([candidate]) => candidate.test(location.hash));
  const content = await (owner ? view(signal, ...location.hash.match(pattern).slice(1)) : Promise.resolve(signInView())).catch(
    (error) => h("div.card.narrow", null, h("h1", null, "This cannot be shown"), h("p.error", null, error.message)),
  );
  if (signal.aborted) return;
  fill(main, content);
  document.title = `${main.querySelector("h1").textContent} · unhiss`;
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function forget() {
  if (!owner) return;
  owner = null;
  route();
}

addEventListener("hashchange", route);
addEventListener("signed-out", forget);
// A file dropped beside the drop zone would replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
signOut.addEventListener("click", () => call("DELETE", "/session").then(forget, complain));
get("/session").then((session) => ((owner = session.owner), route()), complain);
