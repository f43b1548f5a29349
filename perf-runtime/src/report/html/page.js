// Filtering, sorting and opening rows. The page can be read without any of it.

/**
 * @template {Element} T
 * @param {ParentNode} parent
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T[]}
 */
function all(parent, selector, type) {
  const found = [...parent.querySelectorAll(selector)];
  return found.flatMap((element) => (element instanceof type ? [element] : []));
}

const [tools] = all(document, "#tools", HTMLElement);
const [filter] = all(document, "#filter", HTMLInputElement);
const [shown] = all(document, "#shown", HTMLOutputElement);
const rows = all(document, ".row", HTMLDetailsElement);
const remarks = all(document, ".remark", HTMLElement);
const marks = all(document, "#plot a", HTMLAnchorElement);
const sorters = all(document, "button[data-key]", HTMLButtonElement);
const collator = new Intl.Collator("en", { numeric: true });

/** @type {Map<HTMLElement, string>} */
const texts = new Map();

/**
 * What the filter searches, in lower case.
 * @param {HTMLElement} item
 * @returns {string}
 */
function textOf(item) {
  let text = texts.get(item);
  if (text === undefined) {
    const parts = all(item, item.matches(".row") ? ".line > *, .sql" : "b, pre", Element);
    text = parts.map((part) => part.textContent.toLowerCase()).join(" ");
    texts.set(item, text);
  }
  return text;
}

/**
 * Shows the rows, remarks and marks that hold every word.
 * @returns {void}
 */
function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const item of [...rows, ...remarks]) {
    const hidden = !words.every((word) => textOf(item).includes(word));
    item.toggleAttribute("hidden", hidden);
  }
  for (const remark of remarks) {
    filterNotRun(remark, words);
  }
  for (const section of all(document, ".listing", HTMLElement)) {
    recount(section);
  }
  const own = rows.filter((row) => !row.id.endsWith("-again"));
  const matching = new Set(own.filter((row) => !row.hidden).map((row) => `#${row.id}`));
  filterPlot(matching);
  const notRun = all(document, ".not-run", HTMLElement);
  const found = matching.size + notRun.filter((query) => !query.hidden).length;
  shown.value = words.length > 0 ? `${found} of ${own.length + notRun.length} queries` : "";
}

/**
 * Unfolds a remark's list of queries, and keeps those that match.
 * @param {HTMLElement} remark
 * @param {string[]} words
 * @returns {void}
 */
function filterNotRun(remark, words) {
  const heading = all(remark, ":scope > :is(b, pre)", Element).map((part) => part.textContent);
  for (const query of all(remark, ".not-run", HTMLElement)) {
    const text = [...heading, query.textContent].join(" ").toLowerCase();
    query.hidden = !words.every((word) => text.includes(word));
  }
  remark.querySelector("details")?.toggleAttribute("open", words.length > 0);
}

/**
 * Makes a section's heading and its link count what the filter has left.
 * @param {HTMLElement} section
 * @returns {void}
 */
function recount(section) {
  const items = all(section, ".row, .remark", HTMLElement);
  const left = items.filter((item) => !item.hidden).length;
  const link = `nav a[href="#${section.id}"]`;
  for (const count of all(document, `#${section.id} h2 small, ${link} span`, Element)) {
    count.textContent = left === items.length ? `${left}` : `${left} of ${items.length}`;
  }
  for (const element of [section, ...all(document, link, HTMLElement)]) {
    element.hidden = left === 0;
  }
}

/**
 * Keeps the marks of these rows. A few marks get their labels back.
 * @param {Set<string>} hashes
 * @returns {void}
 */
function filterPlot(hashes) {
  for (const mark of marks) {
    mark.toggleAttribute("hidden", !hashes.has(mark.hash));
  }
  const count = marks.filter((mark) => !mark.hidden).length;
  for (const plot of all(document, "#plot", HTMLElement)) {
    plot.style.setProperty("--count", `${count}`);
    plot.classList.toggle("dense", count > Number(plot.dataset.mostLabelled));
    plot.closest("section")?.toggleAttribute("hidden", count === 0);
  }
}

/**
 * @param {HTMLElement} row
 * @param {string} key
 * @returns {number | string} Empty where the row has no such figure.
 */
function sortValue(row, key) {
  const number = row.dataset[key];
  if (number === undefined) {
    return row.querySelector(`.${key}`)?.textContent ?? "";
  }
  return number === "" ? "" : Number(number);
}

/**
 * Rows without the figure come last in either order.
 * @param {number | string} a
 * @param {number | string} b
 * @param {number} sign
 * @returns {number}
 */
function compare(a, b, sign) {
  if (a === "" || b === "") {
    return Number(a === "") - Number(b === "");
  }
  const numbers = typeof a === "number" && typeof b === "number";
  return sign * (numbers ? a - b : collator.compare(String(a), String(b)));
}

/**
 * Sorts every section by one column: numbers first downwards, words first upwards.
 * @param {HTMLButtonElement} button
 * @returns {void}
 */
function sortBy(button) {
  const { key = "", order: before } = button.dataset;
  const down = before ? before === "up" : key in rows[0].dataset;
  for (const list of all(document, ".rows", HTMLElement)) {
    const keyed = all(list, ".row", HTMLElement).map((row) => ({
      row,
      value: sortValue(row, key),
    }));
    keyed.sort((a, b) => compare(a.value, b.value, down ? -1 : 1));
    // Taking them all out first spares the browser a change of the page for each.
    list.replaceChildren();
    const sorted = document.createDocumentFragment();
    for (const { row } of keyed) {
      sorted.append(row);
    }
    list.append(sorted);
  }
  const order = down ? "down" : "up";
  for (const sorter of sorters) {
    sorter.dataset.order = sorter.dataset.key === key ? order : "";
  }
}

/**
 * Parses the rest of a row, which was escaped and written with the page.
 * @param {Element} row
 * @returns {void}
 */
function fill(row) {
  const pending = row.querySelector("noscript");
  if (pending) {
    pending.outerHTML = pending.textContent;
  }
}

/**
 * @param {string} hash
 * @returns {void}
 */
function reveal(hash) {
  const row = document.getElementById(hash.slice(1));
  if (row instanceof HTMLDetailsElement) {
    fill(row);
    row.open = true;
    row.scrollIntoView();
  }
}

/**
 * Copies the command beside a button. Where the browser refuses, it is left selected.
 * @param {HTMLButtonElement} button
 * @returns {Promise<void>}
 */
async function copy(button) {
  const command = button.previousElementSibling ?? button;
  getSelection()?.selectAllChildren(command);
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Press Ctrl+C";
  }
}

for (const row of rows) {
  row.addEventListener("toggle", () => fill(row));
  // A large page can be clicked on before it has loaded this far.
  if (row.open) {
    fill(row);
  }
}
for (const sorter of sorters) {
  sorter.addEventListener("click", () => sortBy(sorter));
}
for (const mark of marks) {
  mark.addEventListener("click", () => reveal(mark.hash));
}
document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement && target.matches(".copy")) {
    void copy(target);
  }
});
filter.addEventListener("input", applyFilter);
window.addEventListener("hashchange", () => reveal(location.hash));
tools.hidden = false;
reveal(location.hash);
