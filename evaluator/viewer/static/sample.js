// Grades by keyboard, and stays on the item if its grade was not saved. The form works without this too.
const ballot = document.querySelector(".ballot");
const isBusy = () => ballot.ariaBusy === "true";

// Return why the grade was not saved, or go on to the next item.
async function send(body) {
  const { text, page, fault } = await sendGrade(ballot, body);
  if (!fault) return location.assign(text);
  // These show the grade that the file has now.
  const choices = page?.querySelector(".choices");
  if (choices) ballot.querySelector(".choices").replaceWith(choices);
  return fault;
}

ballot?.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isBusy()) return;
  ballot.ariaBusy = "true";
  const fault = await send(new URLSearchParams(new FormData(ballot, event.submitter)));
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
