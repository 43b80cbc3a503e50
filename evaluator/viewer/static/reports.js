// A choice with the mouse takes effect at once. Arrow keys pass through every option on the way,
// so with those it waits for the button.
for (const form of document.querySelectorAll("form.chooser")) {
  const button = form.querySelector("button");
  button.hidden = true;
  form.addEventListener("keydown", () => (button.hidden = false));
  form.addEventListener("change", () => button.hidden && form.requestSubmit());
}

// Searching or turning the page stays at the cases.
for (const form of document.querySelectorAll("#cases form")) form.action = `${location.pathname}#cases`;
for (const link of document.querySelectorAll("#cases .pager a")) link.hash = "cases";

// The two reports that are picked stay in the address, so that they outlast a search or a page.
const pair = document.querySelector("#pair");

function keep(side, name) {
  const withPick = (address) => {
    const url = new URL(address);
    url.searchParams.set(side, name);
    return url;
  };
  history.replaceState(null, "", withPick(location.href));
  for (const link of document.querySelectorAll(".pager a")) link.href = withPick(link.href);
  const search = document.querySelector("form.search");
  const field = search.elements[side] ?? search.appendChild(document.createElement("input"));
  Object.assign(field, { type: "hidden", name: side, value: name });
}

function showPair() {
  const [a, b] = ["a", "b"].map((side) => document.querySelector(`[name=${side}]:checked`));
  let words = "Pick A, the baseline, and B.";
  if (a && b) words = `${b.dataset.label} against ${a.dataset.label}`;
  else if (a) words = `Pick B, to compare with ${a.dataset.label}.`;
  else if (b) words = `Pick A, the baseline for ${b.dataset.label}.`;
  pair.querySelector("output").value = words;
  pair.querySelector("button").disabled = !(a && b);
}

if (pair) {
  addEventListener("pageshow", showPair);
  document.addEventListener("change", ({ target }) => {
    if (target.form !== pair) return;
    keep(target.name, target.value);
    showPair();
  });
}
