// Grades by keyboard, and stays on the item if its grade was not saved. The form works without this too.
const ballot = document.querySelector(".ballot");
const isBusy = () => ballot.ariaBusy === "true";

// Return why the grade was not saved, or go on to the next item.
async function send(body) {
  const options = { method: "POST", body, headers: { Accept: "text/plain" } };
  const reply = await fetch(ballot.action, options);
  const text = await reply.text();
  if (reply.ok) return location.assign(text);
  const page = new DOMParser().parseFromString(text, "text/html");
  // These show the grade that the file has now.
  const choices = page.querySelector(".choices");
  if (choices) ballot.querySelector(".choices").replaceWith(choices);
  const reason = (page.querySelector("[role=alert]") ?? page.body).textContent.trim();
  return choices ? reason : `Not saved: ${reason}`;
}

ballot?.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isBusy()) return;
  ballot.ariaBusy = "true";
  const fault = await send(new URLSearchParams(new FormData(ballot, event.submitter))).catch(
    () => "Not saved: the viewer does not answer. Your earlier grades are in the file. Start it again, and open its new link.",
  );
  if (!fault) return;
  ballot.querySelector("[role=alert]").textContent = fault;
  ballot.ariaBusy = "false";
});

document.addEventListener("keydown", (event) => {
  // A key that is held down would grade items that nobody has read.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  ballot?.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`)?.click();
});

// Leaving while a grade is on its way would hide that it failed.
ballot && document.addEventListener("click", (event) => {
  if (isBusy() && event.target.closest("a")) event.preventDefault();
});

// The Back button may bring a page from memory, with the grade that it had then.
addEventListener("pageshow", (event) => event.persisted && location.reload());
