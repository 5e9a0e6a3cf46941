"use strict";

const BASES_OF = {
  A: "A", C: "C", G: "G", T: "T", U: "T", R: "AG", Y: "CT", S: "CG", W: "AT", K: "GT", M: "AC",
  B: "CGT", D: "AGT", H: "ACT", V: "ACG", N: "ACGT",
};

function setOpen(entry, open) {
  if (open && entry.rows.length === 1) entry.append(entry.querySelector("template").content);
  if (entry.rows.length > 1) entry.rows[1].hidden = !open;
  entry.classList.toggle("open", open);
  entry.querySelector(".toggle").setAttribute("aria-expanded", open);
}

function sortBy(table, entries, heading) {
  const now = heading.getAttribute("aria-sort");
  const order = { ascending: "descending", descending: "ascending" }[now] ?? heading.dataset.order;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const key = (entry) => {
    const { value, text } = entry.rows[0].cells[heading.cellIndex].dataset;
    return value === undefined ? text : Number(value);
  };
  const sign = order === "ascending" ? 1 : -1;
  const filled = entries.filter((entry) => key(entry) !== undefined);
  filled.sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))));
  table.append(...filled, ...entries.filter((entry) => key(entry) === undefined));
}

// A typed base fits a degenerate letter, but only N fits N, or every gap would match everything.
function spells(consensus, term) {
  const fits = (typed, letter) =>
    typed === letter || typed === "N" ||
    (letter !== "N" && [...BASES_OF[typed]].some((base) => BASES_OF[letter].includes(base)));
  for (let start = 0; start + term.length <= consensus.length; start++) {
    if ([...term].every((typed, at) => fits(typed, consensus[start + at]))) return true;
  }
  return false;
}

function search(entries, text) {
  const terms = text.toUpperCase().split(/\s+/).filter(Boolean);
  const matches = ({ names, strands }, term) =>
    names.toUpperCase().includes(term) ||
    ([...term].every((letter) => letter in BASES_OF) &&
      strands.split(" ").some((strand) => spells(strand, term)));
  for (const entry of entries) entry.hidden = !terms.every((term) => matches(entry.dataset, term));
  const shown = entries.filter((entry) => !entry.hidden).length;
  document.getElementById("shown").textContent = terms.length ? `${shown} of ${entries.length}` : "";
  document.getElementById("no-match").hidden = shown > 0;
}

function start(table) {
  const entries = [...table.tBodies];
  for (const entry of entries) {
    entry.rows[0].addEventListener("click", () => {
      if (!String(getSelection())) setOpen(entry, !entry.classList.contains("open"));
    });
  }
  for (const heading of table.querySelectorAll("th[data-order]")) {
    heading.addEventListener("click", () => sortBy(table, entries, heading));
  }
  const card = table.parentNode;
  const fit = () => card.classList.toggle("fits", table.offsetWidth <= card.clientWidth);
  addEventListener("resize", fit);
  fit();
  const box = document.getElementById("search");
  box.addEventListener("input", () => search(entries, box.value));
  const openLinked = () => {
    const linked = entries.find((entry) => `#${entry.id}` === location.hash);
    if (linked) setOpen(linked, true);
  };
  addEventListener("hashchange", openLinked);
  openLinked();
}

const motifTable = document.getElementById("motif-table");
if (motifTable) start(motifTable);
