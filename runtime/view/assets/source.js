"use strict";
// The source, with the running forms lit and the values that they see beside them.

const WORD = /[^\s()";]+/g;
const CODE = /^(?:[^;"]|"(?:[^"\\]|\\.)*"?)*/; // a line up to its comment

class Source {
  #files = [];
  #functions = new Map(); // blocks by the name that they define
  #marked = new Set();
  #scrolledTo = null;

  constructor(container) {
    this.container = container;
  }

  add(name, text) {
    const section = element("section", "", element("h3", "", visible(name))), lines = [], starts = [];
    let start = 0, block = null, depth = 0;
    for (const [index, written] of text.split("\n").entries()) {
      const code = CODE.exec(written)[0], bare = code.replace(/"(?:[^"\\]|\\.)*"?/g, "");
      // A block is a top-level form, with the comments above it.
      if (!block || (depth <= 0 && block.hasCode)) block = { element: section.appendChild(element("div", "block")), lines: [] };
      const defined = /^\(define\s+\(?([^\s()]+)/.exec(bare.toLowerCase())?.[1];
      if (defined && !this.#functions.has(defined)) this.#functions.set(defined, block);
      block.hasCode ||= Boolean(bare.trim());
      depth += bare.split("(").length - bare.split(")").length;
      const characters = [...written]; // places count code points
      const line = {
        characters, block, comment: [...code].length, words: new Set(bare.toLowerCase().match(WORD)),
        element: block.element.appendChild(element("div", written.trim() ? "code-line" : "code-line blank")),
      };
      line.element.dataset.number = index + 1;
      this.#paint(line, [], "");
      block.lines.push(line);
      lines.push(line);
      starts.push(start);
      start += characters.length + 1;
    }
    this.#files.push({ lines, starts });
    this.container.append(section);
  }

  lineOf({ source, start }) {
    const file = this.#files[source];
    return file?.lines[latest(file.starts, start)];
  }

  // The definitions that hold these places, and the functions and constants that those use.
  blocksOf(places) {
    const blocks = new Set(places.map((place) => this.lineOf(place)?.block).filter(Boolean));
    for (const block of blocks) {
      for (const word of block.lines.flatMap((line) => [...line.words])) {
        if (this.#functions.has(word)) blocks.add(this.#functions.get(word));
      }
    }
    return [...blocks];
  }

  // `forms` are outermost first. `reading` gives the value of a word that names a sensor or a variable.
  light(forms, reading) {
    const marks = new Map(), blocks = this.blocksOf(forms.map((form) => form.place));
    const marksOf = (line) => marks.get(line) ?? marks.set(line, { spans: [], notes: new Set() }).get(line);
    for (const form of forms.filter((each) => this.lineOf(each.place))) {
      const { lines, starts } = this.#files[form.place.source], { start, end } = form.place, first = latest(starts, start);
      for (const note of form.notes) marksOf(lines[first]).notes.add(note);
      if (form.hasInner) {
        const from = start - starts[first], head = /^\(?[^\s()]*/.exec(lines[first].characters.slice(from).join(""))[0];
        marksOf(lines[first]).spans.push([from, from + [...head].length, `${form.state} outer`]);
        continue;
      }
      for (let index = first; starts[index] < end; index++) {
        const indent = lines[index].characters.findIndex((each) => each.trim());
        marksOf(lines[index]).spans.push([Math.max(indent, start - starts[index]), end - starts[index], form.state]);
      }
    }
    for (const line of blocks.flatMap((block) => block.lines)) {
      for (const word of line.words) {
        const value = reading(word);
        if (value !== undefined) marksOf(line).notes.add(`${word} = ${value}`);
      }
    }
    for (const line of this.#marked) if (!marks.has(line)) this.#paint(line, [], "");
    for (const [line, { spans, notes }] of marks) this.#paint(line, spans, [...notes].join(", "));
    this.#marked = new Set(marks.keys());
    const lit = new Set(blocks.map((block) => block.element));
    for (const each of this.container.querySelectorAll(".lit")) if (!lit.has(each)) each.classList.remove("lit");
    for (const each of lit) each.classList.add("lit");
  }

  // Unless it was the last to be asked for, so that a reader can scroll away.
  reveal(place, again = false) {
    const line = place && this.lineOf(place), box = this.container;
    if (!line || (line === this.#scrolledTo && !again)) return;
    this.#scrolledTo = line;
    const top = line.element.offsetTop - box.scrollTop;
    if (top < 20 || top > box.clientHeight - 40) box.scrollTop += top - box.clientHeight / 2;
  }

  #paint(line, spans, note) {
    const key = JSON.stringify([spans, note]), { characters } = line;
    if (line.key === key) return;
    line.key = key;
    const classes = Array(characters.length).fill("").fill("comment", line.comment), pieces = [];
    for (const [from, to, name] of spans) classes.fill(name, Math.max(0, from), Math.min(to, line.comment));
    for (let from = 0, to = 1; from < classes.length; to++) {
      if (classes[to] === classes[from]) continue;
      pieces.push(element("span", classes[from], visible(characters.slice(from, to).join("").replace("\r", ""))));
      from = to;
    }
    line.element.replaceChildren(...pieces, element("span", "values", visible(note)));
  }
}
