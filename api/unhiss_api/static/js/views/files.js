import { complain } from "../alerts.js";
import { call, contentOf, everything, get, poll, unless } from "../api.js";
import { card, download, empty, h, heading, hint, refill } from "../dom.js";
import { button, confirmed, deleteButton } from "../forms.js";
import { listOf, PagedList } from "../paged-list.js";
import { deleteUnfinished } from "../uploads.js";
import { count, dotted, size, when } from "../words.js";

export async function filesView(signal) {
  const [usage, outcome] = [h("div.stack"), h("div.stack", { role: "status" })];
  const remove = (file) => call("DELETE", `/v1/files/${file.id}`).catch(unless(404));
  const row = (file) =>
    h("li", null,
      h("div.name", null, h("span", null, file.name), hint(dotted(size(file.size), when(file.created_at)))),
      h("div.row", null,
        h("a.button.quiet", { href: `#/clean?file=${file.id}` }, "Clean"),
        download(contentOf(file.id), "Download", ".quiet"),
        deleteButton(file.name, () => remove(file).then(() => refresh())),
      ),
    );
  const list = new PagedList("/v1/files", listOf(row), empty("You have no uploads."));
  const unfinishedRow = (upload) =>
    h("li", null,
      h("div.name", null, h("span", null, upload.name), hint(`${size(upload.offset)} of ${size(upload.size)}. Pick it again to carry on.`)),
      deleteButton(upload.name, () => deleteUnfinished(upload.id).then(() => refresh())),
    );
  const unfinished = new PagedList("/v1/uploads", listOf(unfinishedRow));
  const unfinishedCard = card("Unfinished uploads", unfinished.element);

  async function removeAll() {
    const files = await everything("/v1/files");
    if (!confirmed(`${count(files.length, "upload")}, but for those that a corpus or a running job uses`)) return;
    let kept = 0;
    for (const file of files) await remove(file).catch((error) => (error.status === 409 ? kept++ : Promise.reject(error)));
    await refresh(kept);
  }
  const all = button("Delete all", removeAll, ".quiet");

  async function refresh(kept = 0) {
    const [{ stored_bytes: used, max_bytes: most }, files, begun] = await Promise.all([get("/v1/account"), list.refresh(), unfinished.refresh()]);
    unfinishedCard.hidden = !begun.length;
    all.hidden = !files.length;
    if (kept !== null) refill(outcome, kept, () => kept > 0 && h("p.note", null, `Kept ${count(kept, "file")} in use.`));
    refill(usage, [used, most], () => [
      h("p", null, h("strong", null, size(used)), most ? ` of ${size(most)} in use` : " in use"),
      most && h("meter", { value: used, max: most, high: 0.9 * most, optimum: 0, "aria-label": "Storage in use" }),
    ]);
    return true;
  }

  await refresh();
  poll(signal, () => refresh(null), 5000, 5000).catch(complain);
  return [
    heading("Files", "Your uploads, and the storage that you use."),
    card("Storage", usage,
      h("p.hint", null, "That includes results, which go with their ", h("a", { href: "#/jobs" }, "jobs"), ", and ", h("a", { href: "#/train" }, "corpora and models"), ".")),
    h("section.card", null, h("div.row.spread", null, h("h2", null, "Uploads"), all), outcome, list.element),
    unfinishedCard,
  ];
}
