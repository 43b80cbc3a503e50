// A key presses the link or button that has it as its `data-key`, or goes to such a field.
document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox], [type=radio]), textarea, select");
  // Some keyboards need AltGr or Option for a bracket, and Windows reports AltGr as Ctrl and Alt.
  const command = event.metaKey || (event.ctrlKey && !event.altKey);
  if (typing || command) return;
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  if (target.matches("input")) target.select();
  else target.click();
});

// The Back button shows the search or choice that belongs to the page, not the one that left it.
addEventListener("pageshow", ({ persisted }) => {
  const forms = persisted ? "form.search, form.chooser" : "form.chooser";
  for (const form of document.querySelectorAll(forms)) form.reset();
});
