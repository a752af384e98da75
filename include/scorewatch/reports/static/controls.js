"use strict";

const FOLD_PAST = 40;
const FOLDED_ROWS = 25;

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

// In a closed list each key changes the choice, so a choice made by key waits for Enter.
function goOnChoice(select) {
  const shown = select.selectedIndex;
  const hint = select.nextElementSibling;
  let isTyping = false;
  const reset = () => {
    select.selectedIndex = shown;
    hint.textContent = "";
  };
  const choose = () => {
    sessionStorage.setItem("scorewatch-focus", select.dataset.go);
    goTo(select.value);
  };
  select.addEventListener("keydown", ({ key, altKey }) => {
    isTyping = !(altKey || ["Enter", " ", "F4"].includes(key));
    if (key === "Escape") reset();
    if (key === "Enter" && select.selectedIndex !== shown) choose();
  });
  for (const name of ["keyup", "pointerdown"]) select.addEventListener(name, () => (isTyping = false));
  select.addEventListener("change", () => {
    if (isTyping) hint.textContent = select.selectedIndex === shown ? "" : "Enter shows it";
    else choose();
  });
  select.addEventListener("blur", reset);
  addEventListener("pageshow", reset);
}

function restoreFocus() {
  const label = sessionStorage.getItem("scorewatch-focus");
  sessionStorage.removeItem("scorewatch-focus");
  const lists = [...document.querySelectorAll("select[data-go]")];
  const list = lists.find((select) => select.dataset.go === label);
  // Not before the browser has moved to the address's anchor, which takes the focus away.
  if (list) addEventListener("load", () => setTimeout(() => list.focus({ preventScroll: true })));
}

// A row that is red or amber is never folded away.
function fold(card) {
  const rows = [...card.querySelectorAll("tbody tr")];
  const folded = rows.slice(FOLDED_ROWS).filter((row) => !row.querySelector(".red, .amber"));
  if (FOLDED_ROWS + folded.length <= FOLD_PAST) return;
  for (const row of folded) row.hidden = true;
  const button = element("button", { className: "quiet", textContent: `Show all ${rows.length} rows` });
  button.addEventListener("click", () => {
    for (const row of folded) row.hidden = false;
    button.remove();
  });
  card.querySelector(".rows").after(button);
}

function cueOverflow(rows) {
  const cue = element("p", { className: "note cue", textContent: "Scroll sideways for more columns →" });
  rows.before(cue);
  new ResizeObserver(() => {
    cue.hidden = rows.scrollWidth <= rows.clientWidth + 1;
    rows.tabIndex = cue.hidden ? -1 : 0;
  }).observe(rows);
}

function offerLink(share) {
  share.href = location.href;
  share.addEventListener("click", async (event) => {
    if (!navigator.clipboard) return;
    event.preventDefault();
    await navigator.clipboard.writeText(location.href);
    share.textContent = "Copied";
  });
}

// Back restores a page as it was left, with choices that its figures do not show.
addEventListener("pageshow", () => document.querySelector("form[role=search]")?.reset());
document.querySelectorAll("select[data-go]").forEach(goOnChoice);
document.querySelectorAll(".card.long").forEach(fold);
document.querySelectorAll(".rows").forEach(cueOverflow);
offerLink(document.getElementById("share"));
restoreFocus();
