// Showing the view that the address names.

import { complain, dismiss } from "./alerts.js";
import { empty, fill, h } from "./dom.js";
import { button } from "./forms.js";
import { currentOwner, onDoubt, signIn, signInView, signOut, spentLinkNotice } from "./session.js";
import { cleanView } from "./views/clean.js";
import { compareView } from "./views/compare.js";
import { filesView } from "./views/files.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { listenView } from "./views/listen.js";
import { modelView } from "./views/models.js";
import { trainView } from "./views/train.js";

// A view gets a signal that it has been left, the pattern's groups, and the address's query.
const VIEWS = [
  [/^#\/jobs\/(\w+)\/(\d+)$/, listenView],
  [/^#\/jobs\/(\w+)$/, jobView],
  [/^#\/jobs$/, jobsView],
  [/^#\/files$/, filesView],
  [/^#\/train\/models\/([\w-]+)$/, modelView],
  [/^#\/train$/, trainView],
  [/^#\/compare$/, compareView],
  [/^/, cleanView],
];
const [main, nav, account, ownerName] = ["main", "nav", "#account", "#owner"].map((selector) => document.querySelector(selector));
let [leaving, owner, ownerKnown] = [new AbortController(), null, null];

/** Returns whether the address was a sign-in link that no longer works. */
async function identify(signal) {
  const token = location.hash.match(/^#\/sign-in\/(.*)/)?.[1];
  const isSpent = token !== undefined && !(await signIn(token));
  if (token !== undefined) history.replaceState(null, "", "#/clean");
  const found = await currentOwner();
  signal.throwIfAborted();
  ownerName.textContent = owner = found;
  nav.hidden = account.hidden = !owner;
  return isSpent;
}

async function content(signal) {
  const identified = identify(signal);
  ownerKnown = Promise.allSettled([identified]);
  const isSpent = await identified;
  if (!owner) return signInView(isSpent, route);

  const [path, query] = (location.hash || "#/clean").split("?");
  for (const link of nav.children) link.ariaCurrent = path.startsWith(link.hash) ? "page" : null;
  const [pattern, view] = VIEWS.find(([candidate]) => candidate.test(path));
  return [isSpent && spentLinkNotice(owner), await view(signal, ...path.match(pattern).slice(1), new URLSearchParams(query))];
}

const failedView = (error) =>
  h("div.card.narrow", null, h("h1", null, "This cannot be shown"), h("p.error", null, error.message), button("Try again", route));

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  dismiss();
  document.title = "unhiss";
  fill(main, empty("Loading…"));
  const shown = await content(signal).catch(failedView);
  if (signal.aborted) return;
  fill(main, shown);
  document.title = `${main.querySelector("h1").textContent} · unhiss`;
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

async function followOwner() {
  await ownerKnown;
  const { signal } = leaving;
  const found = await currentOwner().catch(() => owner);
  if (found === owner || signal.aborted) return;
  if (owner) history.replaceState(null, "", "#/clean"); // The address named something of the last owner's.
  route();
}

addEventListener("hashchange", route);
onDoubt(followOwner);
// A file dropped beside the drop zone would replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
account.querySelector("button").addEventListener("click", () => signOut().then(followOwner, complain));
route();
