// Asks for this page again each second, and merges in what has changed:
//   #proxy       is replaced if its `data-state` differs, as when a proxy starts or stops;
//   [data-live]  changes only where it differs, so that the focus and a selection can stay;
//   [data-list]  gains its new items at the top. With `data-most`, only those are sent, and
//                the oldest make room unless the reader is using them.
const button = document.getElementById("pause");
const watch = document.getElementById("watch");
let paused = false;

function inUse(node) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
  return selected || node.contains(document.activeElement);
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName === "SELECT") return updateChoices(old, fresh);
  const parts = [...fresh.childNodes];
  const alike = old.cloneNode().isEqualNode(fresh.cloneNode());
  if (!alike || parts.length !== old.childNodes.length) return old.replaceWith(fresh);
  [...old.childNodes].forEach((part, index) => update(part, parts[index]));
}

function updateChoices(old, fresh) {
  const chosen = old.value;
  old.replaceChildren(...fresh.childNodes);
  old.value = chosen;
}

function updateList(old, fresh) {
  const most = Number(old.dataset.most ?? 0);
  const items = new Map([...fresh.children].map((item) => [item.id, item]));
  const room = most - items.size;
  for (const [index, item] of [...old.children].entries()) {
    if (items.has(item.id)) update(item, items.get(item.id));
    else if (index >= room && !inUse(item) && !item.querySelector("[open]")) item.remove();
    items.delete(item.id);
  }
  old.prepend(...items.values());
}

// The address names the proxy on show, so that neither a poll nor a reload moves on to another.
function pin() {
  const { url } = document.getElementById("proxy").dataset;
  const address = new URL(location);
  if (!url || address.searchParams.get("proxy") === url) return;
  address.searchParams.set("proxy", url);
  history.replaceState(null, "", address);
}

async function refresh() {
  const shown = document.getElementById("proxy");
  const address = new URL(location);
  address.searchParams.set("after", shown.dataset.cursor ?? "");
  const reply = await fetch(address, { cache: "no-store" });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const fresh = page.getElementById("proxy");
  if (paused) return;
  if (fresh.dataset.state !== shown.dataset.state) shown.replaceWith(fresh);
  else shown.dataset.cursor = fresh.dataset.cursor ?? "";
  for (const part of page.querySelectorAll("[data-live], [data-list]")) {
    const merge = "list" in part.dataset ? updateList : update;
    merge(document.getElementById(part.id), part);
  }
  pin();
}

async function keepWatching() {
  if (!paused && !document.hidden) {
    const answered = await refresh().then(() => true, () => false);
    if (!paused) say(answered ? "" : "The viewer does not answer, so this is out of date.");
  }
  setTimeout(keepWatching, 1000);
}

function say(text) {
  if (watch.textContent !== text) watch.textContent = text;
}

// The second half of a double click may land on the page that the first half has loaded.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest(".switch button")) event.preventDefault();
});

pin();
button.hidden = false;
button.addEventListener("click", () => {
  paused = !paused;
  button.textContent = paused ? "Resume" : "Pause";
  say(paused ? "This page is paused. The proxy goes on." : "");
});
setTimeout(keepWatching, 1000);
