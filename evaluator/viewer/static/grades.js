// What the pages that grade have in common: a case's and the sample's.

// Return the viewer's reply, as text and as a page, and why it refused if it did.
async function sendGrade(form, body) {
  try {
    const reply = await fetch(form.action, { method: "POST", body, headers: { Accept: "text/plain" } });
    const text = await reply.text();
    const page = new DOMParser().parseFromString(text, "text/html");
    const fault = reply.ok ? "" : (page.querySelector("[role=alert]") ?? page.body).textContent.trim();
    return { text, page, fault: fault && `Not saved: ${fault.replace(/^Not saved: /, "")}` };
  } catch {
    return { fault: "Not saved: the viewer does not answer. Your earlier grades are in the file. Start it again, and open its new link." };
  }
}

// The Back button may bring a page from memory, with the grades that it had then.
addEventListener("pageshow", (event) => event.persisted && location.reload());
