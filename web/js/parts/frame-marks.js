// The boxes of one sample's frame, as the person has changed them so far.
import { NUMBER_KEYS } from "./commands.js";
import { classToDraw, isSame, nameOf, noteDrawn } from "./label-choices.js";

/** The asked box is one of those reported, but for rounding. */
const SAME_SIDE_PX = 1;
const isAt = (a, b) => b && a.every((side, at) => Math.abs(side - b[at]) <= SAME_SIDE_PX);

/** A mark is `{box, label, kind}`. A reported one has its `index`, and may be struck or mended. */
export class FrameMarks {
  selected = null;

  constructor(sample) {
    this.sample = sample;
    this.own = sample.box && { box: sample.box };
    // An imported object is also a drawn box, which the server keeps in step with the crop.
    this.twins = sample.missed.filter(({ box }) => `${box}` === `${sample.box}`);
    this.marks = [
      ...sample.boxes
        .map((marked, index) => ({ ...marked, index, isStruck: sample.wrong.includes(index) }))
        .filter(({ box, isStruck }) => isStruck || !isAt(box, sample.asked_box)),
      ...sample.missed
        .filter((drawn) => !this.twins.includes(drawn))
        .map((drawn) => ({ ...drawn })),
    ];
  }

  /** The fields of an answer, but for its label. */
  changes() {
    const { width, height, asked_box } = this.sample;
    const inside = (box) => box.map((x, at) => Math.min(Math.max(x, 0), at % 2 ? height : width));
    const drawn = this.marks.filter((mark) => !mark.isStruck && (isDrawn(mark) || mark.isMended));
    const wrong = this.marks.filter((mark) => !isDrawn(mark) && (mark.isStruck || mark.isMended));
    return {
      box: this.own && `${this.own.box}` !== `${asked_box}` ? this.own.box : null,
      missed: [
        ...this.twins,
        ...drawn.map(({ box, label, kind }) => ({ box: inside(box), label, kind })),
      ],
      wrong: wrong.map(({ index }) => index),
    };
  }

  /** Such as "1 missed, 2 adjusted", or nothing. */
  summary() {
    const counts = {
      missed: this.marks.filter(isDrawn).length,
      adjusted: this.marks.filter((mark) => !isDrawn(mark) && mark.isMended && !mark.isStruck)
        .length,
      wrong: this.marks.filter((mark) => mark.isStruck).length,
    };
    return Object.entries(counts)
      .flatMap(([name, count]) => (count ? `${count} ${name}` : []))
      .join(", ");
  }

  add(box) {
    this.selected = { box, ...classToDraw(this.sample) };
    this.marks.push(this.selected);
  }

  mend(mark, box) {
    Object.assign(mark, { box, isMended: true, isStruck: false });
    const isKnown = mark === this.own || this.sample.drawable.some((pair) => isSame(pair, mark));
    if (!isKnown) Object.assign(mark, classToDraw(this.sample));
    this.selected = mark;
  }

  rename(mark, pair) {
    Object.assign(mark, pair, { isMended: true, isStruck: false });
    noteDrawn(this.sample, pair);
  }

  /** A drawn box goes. A reported one is struck out, or put back. */
  strike(mark) {
    if (isDrawn(mark)) {
      this.marks = this.marks.filter((other) => other !== mark);
      this.selected = null;
    } else mark.isStruck = !mark.isStruck;
  }

  selectNext() {
    const all = this.#all();
    this.selected = all[all.indexOf(this.selected) + 1] ?? null;
  }

  /** For a box editor. Without `onChange`, nothing can be mended. */
  outlines(onChange) {
    return this.#all().map((mark) => ({
      box: mark.box,
      ...this.#looks(mark),
      selected: mark === this.selected,
      onSelect: (isSelected) => {
        this.selected = isSelected ? mark : null;
        onChange();
      },
      onMend:
        onChange &&
        ((box) => {
          this.mend(mark, box);
          onChange();
        }),
    }));
  }

  #all = () => (this.own ? [this.own, ...this.marks] : this.marks);

  #looks(mark) {
    if (mark === this.own) return { kind: "asked", name: "The box in question" };
    const number = this.own ? "" : (NUMBER_KEYS[mark.index] ?? "");
    const text = `${number} ${nameOf(mark)}`.trim();
    const name = `Box: ${text}`;
    if (mark.isStruck) return { kind: "wrong", text, name };
    if (isDrawn(mark) || mark.isMended) return { kind: "drawn", text, name };
    return this.own ? { kind: "other", name } : { kind: "", text, name };
  }
}

export const isDrawn = (mark) => mark.index === undefined;
