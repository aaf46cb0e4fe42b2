// The field that holds a large text in the editor.

import { indexAt, MOST_COLOURED, make } from "./editor-parts.js";

/** @import { Span } from "./editor-parts.js" */
/** @typedef {{ start: number, removed: string, added: string }} Change */

const MOST_IN_BLOCK = MOST_COLOURED + 1;
/** A line that no block can hold wraps after this many characters. */
const WRAPPED_ROW = 1000;
/** What a Sheet takes its input from. So far only Chromium has it, and TypeScript lacks its type. */
export const EditContext = Reflect.get(window, "EditContext");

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
export class Sheet extends HTMLElement {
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

customElements.define("code-sheet", Sheet);
