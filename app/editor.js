// Makes a code editor of the text area inside a <code-editor>. The console loads it on demand.
//
// The text area still holds the text, so undo, input methods and screen readers are the browser's
// own. Its letters are transparent, and the lines in view are drawn in colour behind it.
// For a large text, a Sheet takes its place.

/** @typedef {{ start: number, end: number, kind: string }} Span */
/** @typedef {{ start: number, removed: string, added: string }} Change */

/** Each named group is a class. No token spans lines, so a line is coloured by itself.
 * @type {Record<string, RegExp>} */
const GRAMMARS = {
  json: /(?<key>"(?:[^"\\]|\\.)*"(?=\s*:))|(?<string>"(?:[^"\\]|\\.)*"?)|(?<literal>[\w.+-]+)/g,
  xml: /(?<key><[/?!]?[^\s<>/]*|[/?]?>)|(?<string>(?<==)(?:"[^"]*"|'[^']*'))|(?<literal>&#?\w+;)/g,
};
/** A longer line is drawn without colour. */
const MOST_COLOURED = 10_000;
const MOST_MATCHES = 100_000;
/** A key in a text area takes time in proportion to its whole text. */
const MOST_IN_AREA = 200_000;
const MOST_IN_BLOCK = MOST_COLOURED + 1;
/** A line that no block can hold wraps after this many characters. */
const WRAPPED_ROW = 1000;
/** What a Sheet takes its input from. So far only Chromium has it, and TypeScript lacks its type. */
const EditContext = Reflect.get(window, "EditContext");

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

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

/**
 * The index of the last start that is not past the offset.
 * @param {number[]} starts
 * @param {number} offset
 */
function indexAt(starts, offset) {
  let [low, high] = [0, starts.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (starts[middle] <= offset) low = middle;
    else high = middle;
  }
  return low;
}

const SEGMENTER = new Intl.Segmenter();

/**
 * The character, as a reader sees one, that the offset is in.
 * @param {string} text
 * @param {number} offset
 */
function characterAt(text, offset) {
  const from = Math.max(offset - 100, 0);
  const found = SEGMENTER.segment(text.slice(from, offset + 100)).containing(offset - from);
  const start = found ? from + found.index : offset;
  return { start, end: start + (found?.segment.length ?? 0) };
}

/**
 * Stands in for a text area, with the text cut into blocks that are laid out only when in view.
 *
 * The browser only says what is typed. That is done to a string, which the blocks follow, so the
 * text is never read back from the page. With `contenteditable` instead of an EditContext, an
 * input method miscounts the blocks that are out of view, and overwrites them.
 */
class Sheet extends HTMLElement {
  #area;
  #text = "";
  /** Where each block starts. A line feed is added to the last, so that its last line shows. */
  #starts = [0];
  #selection = { start: 0, end: 0 };
  #view = { left: 0, top: 0 };
  /** @type {Change[]} */
  #done = [];
  /** @type {Change[]} */
  #undone = [];
  /** Whether more typing may join the last change. */
  #isTyping = false;
  #isDragging = false;
  /** It holds only the selection and its surroundings, as it is sent whole to the input method. */
  #context = new EditContext();
  #contextStart = 0;
  #isComposing = false;
  /** @type {Span[]} */
  composition = [];

  /** @param {HTMLTextAreaElement} area */
  constructor(area) {
    super();
    this.#area = area;
  }

  /** The console goes on using the text area's value and events. */
  takeOver() {
    const area = this.#area;
    const { value, selectionStart, selectionEnd, ariaLabel } = area;
    const hadFocus = document.activeElement === area;
    Object.assign(this, { role: "textbox", ariaLabel, ariaMultiLine: "true", spellcheck: false });
    Reflect.set(this, "editContext", this.#context);
    Object.assign(this, { tabIndex: 0, translate: false });
    this.#reset(value);
    this.#selection = { start: selectionStart, end: selectionEnd };
    Object.assign(area, { hidden: true, value: "" });
    Object.defineProperty(area, "value", {
      get: () => this.#text,
      set: (text) => text === this.#text || this.#reset(text),
    });
    area.after(this);

    this.addEventListener("beforeinput", (input) => this.#obey(input));
    this.#context.ontextupdate = this.#compose;
    this.#context.oncharacterboundsupdate = this.#placeCandidates;
    this.#context.oncompositionstart = () => {
      this.#share();
      [this.#isComposing, this.#isTyping] = [true, false];
    };
    this.#context.oncompositionend = () => {
      [this.#isComposing, this.composition] = [false, []];
      this.#follow();
    };
    this.addEventListener("keydown", (press) => this.#steer(press));
    this.addEventListener("copy", (copy) => this.#copy(copy));
    this.addEventListener("cut", (cut) => this.#copy(cut) && this.type(""));
    this.addEventListener("dragstart", ({ dataTransfer }) => {
      this.#isDragging = this.#export(dataTransfer);
    });
    this.addEventListener("dragend", () => {
      this.#isDragging = false;
    });
    this.addEventListener("drop", (drop) => this.#drop(drop));
    this.addEventListener("mousedown", ({ target, shiftKey }) => {
      // A selection that was not shown must not be dragged by someone who means to select.
      if (document.activeElement !== this && target !== this && !shiftKey)
        this.#selection = { start: this.#selection.start, end: this.#selection.start };
    });
    this.addEventListener("scroll", () => this.#noteView());
    // On getting the focus, an editable element goes to its start.
    this.addEventListener("focus", () => {
      this.#showSelection();
      this.scrollTo(this.#view);
    });
    if (hadFocus) this.focus();
  }

  #noteView() {
    this.#view = { left: this.scrollLeft, top: this.scrollTop };
  }

  focus() {
    this.#noteView();
    super.focus();
  }

  #follow = () => {
    this.#share();
    this.dispatchEvent(new Event("selectionchange"));
  };

  /** Readies the blocks and the input method for a key at the selection. */
  #share() {
    const { start, end } = this.#selected();
    // The caret would skip a block that is not laid out.
    for (const block of this.querySelectorAll(".near")) block.className = "";
    for (const block of [indexAt(this.#starts, start), indexAt(this.#starts, end)])
      for (const step of [-1, 0, 1]) this.children[block + step]?.classList.add("near");
    if (this.#isComposing) return;
    const from = characterAt(this.#text, Math.max(start - 100, 0)).start;
    const text = this.#text.slice(from, characterAt(this.#text, end + 100).end);
    this.#contextStart = from;
    this.#context.updateText(0, this.#context.text.length, text);
    this.#context.updateSelection(start - from, end - from);
  }

  /** @param {{ updateRangeStart: number, updateRangeEnd: number, text: string, selectionStart: number, selectionEnd: number }} update */
  #compose = ({ updateRangeStart, updateRangeEnd, text, selectionStart, selectionEnd }) => {
    const from = this.#contextStart;
    const [start, end] = [from + updateRangeStart, from + updateRangeEnd];
    if (!this.#isComposing)
      return this.#mayChange() ? this.#edit(start, end, text, true) : this.#share();
    this.composition = [{ start, end: start + text.length, kind: "composed" }];
    this.#edit(start, end, text, true);
    this.setSelectionRange(from + selectionStart, from + selectionEnd);
  };

  /** @param {{ rangeStart: number, rangeEnd: number }} wanted */
  #placeCandidates = ({ rangeStart, rangeEnd }) => {
    const boxes = Array.from({ length: rangeEnd - rangeStart }, (_, index) =>
      this.#boxAt(this.#contextStart + rangeStart + index),
    );
    this.#context.updateControlBounds(this.getBoundingClientRect());
    this.#context.updateSelectionBounds(this.#boxAt(this.#selection.end));
    this.#context.updateCharacterBounds(rangeStart, boxes);
  };

  /** Its offsets would not outlast a change from elsewhere. */
  #endComposition() {
    if (!this.#isComposing) return;
    this.blur();
    this.focus();
  }

  connectedCallback() {
    document.addEventListener("selectionchange", this.#follow);
  }

  disconnectedCallback() {
    document.removeEventListener("selectionchange", this.#follow);
  }

  get value() {
    return this.#text;
  }

  /** Where a line that is too long for a block goes on in the next. */
  get wraps() {
    return this.#starts.filter((start) => start > 0 && this.#text[start - 1] !== "\n");
  }

  get selectionStart() {
    return this.#selected().start;
  }

  get selectionEnd() {
    return this.#selected().end;
  }

  /** @param {number} start
   * @param {number} end */
  setSelectionRange(start, end) {
    this.#selection = { start, end };
    this.#showSelection();
  }

  /** In place of the selection.
   * @param {string} text */
  type(text, isTyping = false) {
    if (this.#mayChange()) this.#edit(this.selectionStart, this.selectionEnd, text, isTyping);
  }

  /** The page has one selection, so this remembers its own while another field has the focus. */
  #selected() {
    const selection = getSelection();
    if (selection?.rangeCount && document.activeElement === this)
      this.#selection = this.#offsets(selection.getRangeAt(0)) ?? this.#selection;
    return this.#selection;
  }

  /** @param {AbstractRange} range */
  #offsets({ startContainer, startOffset, endContainer, endOffset }) {
    if (!this.contains(startContainer) || !this.contains(endContainer)) return;
    return {
      start: this.#offset(startContainer, startOffset),
      end: this.#offset(endContainer, endOffset),
    };
  }

  /** @param {Node} node
   * @param {number} offset */
  #offset(node, offset) {
    if (node === this) return this.#starts[offset] ?? this.#text.length;
    const block = [...this.children].findIndex((one) => one.contains(node));
    const within = node instanceof Text || offset === 0 ? offset : (node.textContent ?? "").length;
    return Math.min(this.#starts[block] + within, this.#text.length);
  }

  /** @param {number} offset
   * @returns {[Node, number]} */
  #point(offset) {
    const block = indexAt(this.#starts, offset);
    return [this.children[block].childNodes[0], offset - this.#starts[block]];
  }

  #showSelection() {
    const [start, end] = [this.#point(this.#selection.start), this.#point(this.#selection.end)];
    if (document.activeElement === this) getSelection()?.setBaseAndExtent(...start, ...end);
    this.#share();
  }

  /** Of the character there, since an empty range on an empty line has no box.
   * @param {number} offset */
  #boxAt(offset) {
    const [[text, at], character] = [this.#point(Math.min(offset, this.#text.length)), new Range()];
    character.setStart(text, at);
    character.setEnd(text, at + 1);
    return character.getBoundingClientRect();
  }

  #scrollToCaret() {
    const { top, bottom, left } = this.#boxAt(this.#selection.end);
    const box = this.getBoundingClientRect();
    /** @type {(at: number, least: number, most: number) => number} */
    const beyond = (at, least, most) => at - Math.max(least, Math.min(at, most));
    this.scrollBy(
      beyond(left, box.left + 40, box.left + this.clientWidth - 40),
      beyond(top, box.top + 8, box.top + this.clientHeight - 8 - (bottom - top)),
    );
  }

  /** @param {string} text */
  #reset(text) {
    this.#endComposition();
    this.#text = text;
    [this.#done, this.#undone] = [[], []];
    this.#cut(0, this.#starts.length);
    this.setSelectionRange(0, 0);
  }

  /** Makes these blocks anew. The starts of those that follow must be right already.
   * @param {number} first
   * @param {number} end */
  #cut(first, end) {
    const from = this.#starts[first];
    const text = this.#text.slice(from, this.#starts[end]) + (end in this.#starts ? "" : "\n");
    const [blocks, starts] = [/** @type {Node[]} */ ([]), /** @type {number[]} */ ([])];
    for (let at = 0; at < text.length;) {
      let part = text.slice(at, at + MOST_IN_BLOCK);
      if (at + part.length < text.length)
        part = part.slice(0, part.lastIndexOf("\n") + 1 || characterAt(part, WRAPPED_ROW).start);
      const block = make("div", {}, part);
      block.style.height = `${part.slice(0, -1).split("\n").length}lh`;
      blocks.push(block);
      starts.push(from + at);
      at += part.length;
    }
    const old = new Range();
    old.setStart(this, first);
    old.setEnd(this, Math.min(end, this.childNodes.length));
    old.deleteContents();
    const made = new DocumentFragment();
    made.append(...blocks);
    old.insertNode(made);
    this.#starts.splice(first, end - first, ...starts);
  }

  /** The console refuses changes while it saves. */
  #mayChange() {
    this.#endComposition();
    return this.#area.dispatchEvent(
      new InputEvent("beforeinput", { bubbles: true, cancelable: true }),
    );
  }

  /** @param {Change} change */
  #apply({ start, removed, added }) {
    const end = start + removed.length;
    const [first, last] = [indexAt(this.#starts, start), indexAt(this.#starts, end)];
    this.#text = this.#text.slice(0, start) + added + this.#text.slice(end);
    for (let block = last + 1; block < this.#starts.length; block++)
      this.#starts[block] += added.length - removed.length;
    this.#cut(first, last + 1);
    this.setSelectionRange(start + added.length, start + added.length);
    this.#scrollToCaret();
    this.#area.dispatchEvent(new Event("input", { bubbles: true }));
  }

  /**
   * @param {number} start
   * @param {number} end
   * @param {string} text
   * @param {boolean} isTyping
   */
  #edit(start, end, text, isTyping) {
    // A mere slice would keep the whole of the old text in memory.
    const removed = structuredClone(this.#text.slice(start, end));
    const added = text.replace(/\r\n?/g, "\n");
    if (!removed && !added) return;
    const last = isTyping && this.#isTyping ? this.#done.at(-1) : undefined;
    if (last && start >= last.start && end === last.start + last.added.length)
      last.added = last.added.slice(0, start - last.start) + added;
    else if (last && !last.added && end === last.start)
      Object.assign(last, { start, removed: removed + last.removed, added });
    else this.#done.push({ start, removed, added });
    [this.#undone, this.#isTyping] = [[], isTyping];
    this.#apply({ start, removed, added });
  }

  /** @param {boolean} isRedo */
  #undo(isRedo) {
    const [from, to] = isRedo ? [this.#undone, this.#done] : [this.#done, this.#undone];
    const change = this.#mayChange() && from.pop();
    if (!change) return;
    const { start, added: removed, removed: added } = change;
    to.push({ start, removed, added });
    this.#isTyping = false;
    this.#apply({ start, removed, added });
    if (!isRedo) this.setSelectionRange(start, start + added.length);
  }

  /** @param {InputEvent} input */
  #obey(input) {
    input.preventDefault();
    const { inputType: kind } = input;
    if (kind.startsWith("history")) return this.#undo(kind === "historyRedo");
    // These do not say where, so the drop itself is heeded.
    if (kind === "deleteByDrag" || kind === "insertFromDrop") return;
    if (kind.startsWith("delete")) return this.#delete(kind);
    const isBreak = kind === "insertParagraph" || kind === "insertLineBreak";
    const text = isBreak ? "\n" : (input.data ?? input.dataTransfer?.getData("text/plain"));
    if (kind.startsWith("insert") && text) this.type(text, kind === "insertText");
  }

  /** @param {string} kind Such as `deleteWordBackward`. */
  #delete(kind) {
    if (!this.#mayChange()) return;
    let { start, end } = this.#selected();
    const [, unit, way] = kind.match(/(Word|Line)?(Forward|Backward)$/) ?? [];
    if (way && start === end) {
      const reach = unit === "Word" ? "word" : "lineboundary";
      if (unit) getSelection()?.modify("extend", way.toLowerCase(), reach);
      ({ start, end } = this.#selected());
      if (start === end && way === "Forward") ({ end } = characterAt(this.#text, end));
      else if (start === end && start > 0) ({ start } = characterAt(this.#text, start - 1));
    }
    this.#edit(start, end, "", true);
  }

  /** @param {DragEvent} drop */
  #drop(drop) {
    drop.preventDefault();
    const text = drop.dataTransfer?.getData("text/plain");
    const place = document.caretPositionFromPoint(drop.clientX, drop.clientY);
    if (!text || !place || !this.contains(place.offsetNode) || !this.#mayChange()) return;
    const at = this.#offset(place.offsetNode, place.offset);
    const { start, end } = this.#selected();
    const isMove = this.#isDragging && !drop.ctrlKey && !drop.altKey;
    // The end of the drag goes unheard if the block that it began in is replaced.
    this.#isDragging = false;
    this.focus();
    if (!isMove) this.#edit(at, at, text, false);
    else if (at < start)
      this.#edit(at, end, this.#text.slice(start, end) + this.#text.slice(at, start), false);
    else if (at > end)
      this.#edit(start, at, this.#text.slice(end, at) + this.#text.slice(start, end), false);
  }

  /** @param {KeyboardEvent} press */
  #steer(press) {
    this.#share();
    if (this.#isComposing) return press.stopImmediatePropagation();
    if (!(press.ctrlKey || press.metaKey) || press.altKey) {
      // As in any other field, the console's one-key shortcuts are off, and Escape leaves.
      press.stopPropagation();
      if (press.key === "Escape") this.blur();
      return;
    }
    // On a keyboard without Latin letters, the key's place counts.
    const letter = (
      /^[ -~]$/.test(press.key) ? press.key : press.code.replace("Key", "")
    ).toLowerCase();
    if (letter !== "z" && letter !== "y") return;
    press.preventDefault();
    this.#undo(letter === "y" || press.shiftKey);
  }

  /** The browser's own copy would have a line feed wherever a line wraps.
   * @param {DataTransfer | null} transfer */
  #export(transfer) {
    const { start, end } = this.#selected();
    if (!transfer || start === end) return false;
    transfer.clearData();
    transfer.setData("text/plain", this.#text.slice(start, end));
    return true;
  }

  /** @param {ClipboardEvent} copy */
  #copy(copy) {
    copy.preventDefault();
    return this.#export(copy.clipboardData);
  }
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

customElements.define("code-sheet", Sheet);
customElements.define("code-editor", CodeEditor);
