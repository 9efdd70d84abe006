// Keeps the board up to date, and never leaves an old one standing as if it were new.
"use strict";

const interval = 1000 * document.currentScript.dataset.seconds;
const patience = 10000;
let shownAt = Date.now();
let isAsking = false;

// Changes only what differs, so that selected text, the focus, a half-typed search and open sections stay.
function patch(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  patchChildren(shown, fresh);
}

function patchChildren(shown, fresh) {
  let next = shown.firstChild;
  for (const node of [...fresh.childNodes]) {
    // A node with an id is looked for further on. Any other must be the next one.
    let match = next;
    while (node.id && match && match.id !== node.id) match = match.nextSibling;
    if (match?.nodeName !== node.nodeName || match.id !== node.id) {
      shown.insertBefore(node, next);
      continue;
    }
    while (next !== match) next = removed(next);
    patch(match, node);
    next = match.nextSibling;
  }
  while (next) next = removed(next);
}

function removed(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

function show(title, fresh) {
  document.title = title;
  patchChildren(document.querySelector("main"), fresh);
}

function showUnknown() {
  const notice = document.getElementById("no-monitor").content.cloneNode(true);
  show(notice.querySelector("h1").textContent, notice);
}

async function refresh() {
  isAsking = true;
  try {
    // Not location.href, because fetch refuses an address that holds a name and password.
    const response = await fetch(`${location.origin}/${location.search}`, { signal: AbortSignal.timeout(60000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!page.getElementById("no-monitor")) throw new Error("This answer is not the monitor's.");
    show(page.title, page.querySelector("main"));
  } catch {
    showUnknown();
  }
  shownAt = Date.now();
  isAsking = false;
}

// By the clock and not by a count of ticks, which stop while the computer sleeps.
setInterval(() => {
  const age = Math.abs(Date.now() - shownAt); // The clock may be put back.
  document.body.classList.toggle("stale", age > interval + patience);
  if (age >= interval && !isAsking) refresh();
}, 1000);
