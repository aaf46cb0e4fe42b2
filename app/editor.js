// Makes a code editor of the text area inside a <code-editor>. The console loads it on demand.
//
// The text area still holds the text, so undo, input methods and screen readers are the browser's
// own. Its letters are transparent, and the lines in view are drawn in colour behind it.
// For a large text, a Sheet takes its place.

import { indexAt, MOST_COLOURED, make } from "./editor-parts.js";
import { EditContext, Sheet } from "./editor-sheet.js";

/** @import { Span } from "./editor-parts.js" */

/** Each named group is a class. No token spans lines, so a line is coloured by itself.
 * @type {Record<string, RegExp>} */
const GRAMMARS = {
  json: /(?<key>"(?:[^"\\]|\\.)*"(?=\s*:))|(?<string>"(?:[^"\\]|\\.)*"?)|(?<literal>[\w.+-]+)/g,
  xml: /(?<key><[/?!]?[^\s<>/]*|[/?]?>)|(?<string>(?<==)(?:"[^"]*"|'[^']*'))|(?<literal>&#?\w+;)/g,
};
const MOST_MATCHES = 100_000;
/** A key in a text area takes time in proportion to its whole text. */
const MOST_IN_AREA = 200_000;

/**
 * @param {string} text
 * @param {() => void} onclick
 */
const button = (text, onclick) => make("button", { type: "button", onclick }, text);

/**
 * The line's text, cut wherever a span starts or ends.
 * @param {string} text
 * @param {Span[]} spans Counted from the line's start.
 */
function paint(text, spans) {
  /** @type {string[]} */
  const classes = new Array(text.length).fill("");
  for (const { start, end, kind } of spans)
    for (let at = Math.max(start, 0); at < Math.min(end, text.length); at++)
      classes[at] += ` ${kind}`;
  const pieces = [];
  for (let start = 0, end = 1; start < text.length; end++) {
    if (classes[end] === classes[start]) continue;
    pieces.push(make("span", { className: classes[start] }, text.slice(start, end)));
    start = end;
  }
  return pieces;
}

class CodeEditor extends HTMLElement {
  static observedAttributes = ["version", "error-at"];

  #lines = make("div", { className: "lines", ariaHidden: "true" });
  #gutter = make("div", { className: "gutter", ariaHidden: "true" });
  #find = make("input", { ariaLabel: "Find", placeholder: "Find", spellcheck: false });
  #replacement = make("input", { ariaLabel: "Replace with", placeholder: "Replace with" });
  #count = make("span", { className: "muted", ariaLive: "polite" });
  #place = make("span", { className: "muted place" });
  /** Where each line starts. */
  #starts = [0];
  /** @type {Sheet | undefined} */
  #sheet;
  #hasChosen = false;
  /** @type {Span[]} */
  #matches = [];
  #text = "";
  #frame = 0;

  /** The element may be made before its child is. */
  get #area() {
    return this.#sheet ?? /** @type {HTMLTextAreaElement} */ (this.querySelector("textarea"));
  }

  connectedCallback() {
    if (this.#lines.isConnected) return;
    const bar = make(
      "div",
      { className: "find", onkeydown: (press) => this.#steerSearch(press) },
      this.#find,
      button("Previous", () => this.#step(-1)),
      button("Next", () => this.#step(1)),
      this.#count,
      this.#replacement,
      button("Replace all", () => this.#replaceAll()),
      this.#place,
    );
    this.prepend(bar, this.#gutter, this.#lines);
    this.#find.oninput = () => {
      this.#search();
      this.#step(0);
    };
    this.#listen();
    if (document.activeElement === document.body && matchMedia("(hover: hover)").matches) {
      this.#area.setSelectionRange(0, 0);
      this.#area.focus();
    }
  }

  #listen() {
    this.#area.onkeydown = (press) => this.#steer(press);
    this.#area.onscroll = () => this.#draw();
    this.#area.addEventListener("selectionchange", () => this.#refresh());
    new ResizeObserver(() => this.#refresh()).observe(this.#area);
  }

  /** Once, when the text has come: a later change of field would lose what there is to undo. */
  #chooseField() {
    const area = this.#area;
    this.#hasChosen = true;
    if (!EditContext || area instanceof Sheet || area.textLength <= MOST_IN_AREA) return;
    this.#sheet = new Sheet(area);
    this.#sheet.takeOver();
    this.#listen();
  }

  attributeChangedCallback() {
    this.#refresh();
  }

  #refresh() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #read() {
    const text = this.#area.value;
    if (text === this.#text) return;
    this.#text = text;
    this.#starts = [0];
    for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1))
      this.#starts.push(at + 1);
    this.#search();
  }

  #search() {
    const wanted = this.#find.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    // As in many editors, a capital makes the search mind the case.
    const flags = wanted === wanted.toLowerCase() ? "giu" : "gu";
    this.#matches = [];
    for (const { index, 0: found } of wanted
      ? this.#text.matchAll(new RegExp(wanted, flags))
      : []) {
      this.#matches.push({ start: index, end: index + found.length, kind: "match" });
      if (this.#matches.length === MOST_MATCHES) break;
    }
  }

  /** @param {number} offset */
  #lineOf(offset) {
    return indexAt(this.#starts, offset);
  }

  /** Where each row starts: a line is one row, unless it wraps. */
  get #rows() {
    const wraps = this.#sheet?.wraps ?? [];
    return wraps.length > 0 ? this.#starts.concat(wraps).sort((a, b) => a - b) : this.#starts;
  }

  get #lineHeight() {
    return Number.parseFloat(getComputedStyle(this.#area).lineHeight);
  }

  /** The token that the parser stumbled on, or the last if the text ends too soon.
   * @returns {Span[]} */
  #mistake() {
    const given = this.getAttribute("error-at");
    if (given === null) return [];
    const start = Math.max(this.#text.slice(0, Number(given) + 1).trimEnd().length - 1, 0);
    const [token] = this.#text.slice(start, start + 200).match(/^"[^"\n]*"|^[\w.+-]+|^./) ?? [""];
    return [{ start, end: start + token.length, kind: "mistake" }];
  }

  #draw() {
    if (!this.isConnected) return;
    if (!this.#hasChosen) this.#chooseField();
    this.#read();
    const { scrollTop, scrollLeft, clientHeight, selectionStart } = this.#area;
    const [height, rows] = [this.#lineHeight, this.#rows];
    const first = Math.max(Math.floor(scrollTop / height) - 1, 0);
    const end = Math.min(first + Math.ceil(clientHeight / height) + 2, rows.length);
    const [mistake, caretLine] = [this.#mistake(), this.#lineOf(selectionStart)];
    const current = this.#matches.findIndex(({ start }) => start === selectionStart);
    const marks = [...this.#matches, ...mistake, ...(this.#sheet?.composition ?? [])];
    if (current >= 0) marks[current] = { ...marks[current], kind: "match current" };

    const [lines, numbers] = [make("div", {}), make("div", {})];
    for (let row = first; row < end; row++) {
      const [from, next] = [rows[row], rows[row + 1] ?? this.#text.length + 1];
      const line = this.#lineOf(from);
      const startsLine = from === this.#starts[line];
      const endsLine = next === (this.#starts[line + 1] ?? this.#text.length + 1);
      const text = this.#text.slice(from, endsLine ? next - 1 : next);
      const tokens = startsLine && endsLine ? this.#tokens(text) : [];
      const own = marks
        .filter(({ start, end }) => start < next && end > from)
        .map(({ start, end, kind }) => ({ start: start - from, end: end - from, kind }));
      const className = own.some(({ kind }) => kind === "mistake") ? "wrong" : "";
      lines.append(make("div", {}, ...paint(text, [...tokens, ...own])));
      numbers.append(make("div", { className }, startsLine ? `${line + 1}` : "↪"));
    }
    lines.style.translate = `${-scrollLeft}px ${first * height - scrollTop}px`;
    numbers.style.translate = `0 ${first * height - scrollTop}px`;
    this.#lines.replaceChildren(lines);
    this.#gutter.replaceChildren(numbers);

    const column = selectionStart - this.#starts[caretLine] + 1;
    this.#place.textContent = `Line ${caretLine + 1}, column ${column}`;
    const count = `${current < 0 ? "" : `${current + 1} of `}${this.#matches.length} found`;
    const isTooMany = this.#matches.length === MOST_MATCHES;
    const said = isTooMany ? "Too many to replace" : this.#find.value && count;
    if (this.#count.textContent !== said) this.#count.textContent = said;
  }

  /** @param {string} line
   * @returns {Span[]} */
  #tokens(line) {
    const grammar = GRAMMARS[this.getAttribute("language") ?? ""];
    if (!grammar || line.length > MOST_COLOURED) return [];
    return [...line.matchAll(grammar)].map(({ index, 0: token, groups = {} }) => ({
      start: index,
      end: index + token.length,
      kind: Object.keys(groups).find((name) => groups[name] !== undefined) ?? "",
    }));
  }

  /** Selects the next match, the previous, or with 0 the nearest.
   * @param {number} direction */
  #step(direction) {
    const from = this.#area.selectionStart;
    const match =
      direction < 0
        ? (this.#matches.findLast(({ start }) => start < from) ?? this.#matches.at(-1))
        : (this.#matches.find(({ start }) => start >= from + direction) ?? this.#matches[0]);
    if (match) {
      this.#area.setSelectionRange(match.start, match.end);
      this.#area.scrollTop =
        indexAt(this.#rows, match.start) * this.#lineHeight - this.#area.clientHeight / 2;
      this.#area.scrollLeft = 0;
    }
    this.#draw();
    const drawn = this.#lines.querySelector(".current");
    if (drawn instanceof HTMLElement)
      this.#area.scrollLeft = drawn.offsetLeft + drawn.offsetWidth + 40 - this.#area.clientWidth;
  }

  /** In place of the selection. Only this command leaves a step for the browser to undo.
   * @param {string} text */
  #type(text) {
    this.#area.focus();
    if (this.#sheet) this.#sheet.type(text);
    else document.execCommand(text ? "insertText" : "delete", false, text);
  }

  #replaceAll() {
    this.#read();
    const [matches, replacement] = [this.#matches, this.#replacement.value];
    if (matches.length === 0 || matches.length === MOST_MATCHES) return;
    const gaps = matches.slice(1).map(({ start }, at) => this.#text.slice(matches[at].end, start));
    this.#area.setSelectionRange(matches[0].start, matches[matches.length - 1].end);
    this.#type(["", ...gaps, ""].join(replacement));
  }

  /** @param {KeyboardEvent} press */
  #steer(press) {
    const hasCommand = press.ctrlKey || press.metaKey;
    const { value, selectionStart, selectionEnd } = this.#area;
    if (hasCommand && press.key === "f") {
      const selected = value.slice(selectionStart, selectionEnd);
      if (selected && !selected.includes("\n")) this.#find.value = selected;
      this.#search();
      this.#refresh();
      this.#find.focus();
      this.#find.select();
    } else if (press.key === "Enter" && !hasCommand && !press.isComposing) {
      const line = value.slice(value.lastIndexOf("\n", selectionStart - 1) + 1, selectionStart);
      const opens = this.getAttribute("language") === "json" && /[[{]\s*$/.test(line);
      this.#type(`\n${line.match(/^[ \t]*/)?.[0]}${opens ? "  " : ""}`);
    } else {
      return;
    }
    press.preventDefault();
  }

  /** @param {KeyboardEvent} press */
  #steerSearch(press) {
    const isPlain = !(press.ctrlKey || press.metaKey || press.isComposing);
    if (press.key === "Escape") this.#area.focus();
    else if (press.key !== "Enter" || !isPlain) return;
    else if (press.target === this.#find) this.#step(press.shiftKey ? -1 : 1);
    else if (press.target === this.#replacement) this.#replaceAll();
    else return;
    press.preventDefault();
  }
}

customElements.define("code-editor", CodeEditor);
