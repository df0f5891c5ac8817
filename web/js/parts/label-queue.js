// The samples in hand. Pictures are fetched ahead and answers are saved behind, so that a key
// never waits for the network.
import { url } from "../api.js";
import { toast } from "./dialogs.js";
import { inTurn, putUntilAnswered, takeBack, unsentIds } from "./label-sending.js";
import { askFor } from "./labeller.js";
import { withPicture } from "./sample-picture.js";

const IN_HAND = 10;

export class LabelQueue {
  /** Samples to ask, the one on screen first. */
  waiting = [];
  /** Steps that can be undone: `{sample, answer, saved}`, with no answer for a skip. */
  done = [];
  loaded = false;
  #changes = 0;
  #filling = null;

  constructor(camera, onChange) {
    this.camera = camera;
    this.onChange = onChange;
  }

  get skipped() {
    return this.done.filter(({ answer }) => !answer).map(({ sample }) => sample.id);
  }

  /** The server decides what comes next, since more urgent samples and other people turn up. */
  fill() {
    return (this.#filling ??= this.#fill().finally(() => (this.#filling = null)));
  }

  /** Answer the sample on screen, or skip it. */
  next(answer) {
    const step = { sample: this.waiting.shift(), answer, saved: null };
    this.done.push(step);
    if (answer) this.#inTurn(step.sample, () => this.#save(step));
    this.onChange();
    if (this.waiting.length <= IN_HAND / 2) this.fill().catch(console.debug);
  }

  undo() {
    const step = this.done.pop();
    if (!step) return;
    this.#changes++;
    this.waiting.unshift(Object.assign(step.sample, { isTakenBack: true }));
    if (step.answer) this.#inTurn(step.sample, () => this.#takeBack(step));
    this.onChange();
  }

  askSkippedAgain() {
    this.done = this.done.filter(({ answer }) => answer);
    this.fill().catch(console.debug);
  }

  async #fill() {
    const inView = () => this.waiting.filter((sample, place) => !place || sample.isTakenBack);
    const showing = inView().map(({ id }) => id);
    const changes = this.#changes;
    const sending = unsentIds();
    const offered = await askFor("/api/samples", {
      camera: this.camera,
      limit: Math.max(IN_HAND, showing.length),
      showing,
      skipped: [...this.skipped, ...sending],
    });
    if (changes !== this.#changes) return;
    const mayStay = new Set([...offered.map(({ id }) => id), ...sending]);
    const kept = inView().filter(({ id }) => mayStay.has(id) || !showing.includes(id));
    if (kept[0] !== this.waiting[0])
      toast("That question was withdrawn, or has gone to someone else.", "info");
    const dealtWith = new Set([...kept, ...this.done.map(({ sample }) => sample)].map((s) => s.id));
    const inHand = new Map(this.waiting.map((sample) => [sample.id, sample]));
    const samples = offered.map((fresh) =>
      inHand.has(fresh.id) ? Object.assign(inHand.get(fresh.id), fresh) : fresh,
    );
    const coming = samples.filter(({ id }) => !dealtWith.has(id));
    this.waiting = [...kept, ...coming.map((each) => (each.picture ? each : this.#fetch(each)))];
    this.loaded = true;
    this.onChange();
  }

  #fetch(sample) {
    withPicture(sample).ready.then((ok) => {
      sample.canBeSeen = ok;
      if (!ok) this.waiting = this.waiting.filter((other) => other !== sample);
      this.onChange();
    });
    return sample;
  }

  async #save(step) {
    try {
      const path = url`/api/samples/${step.sample.id}/label`;
      step.saved = await putUntilAnswered(path, { ...step.answer, answered_at: null });
    } catch (error) {
      // If the server still wants this sample, the next fill asks it again.
      this.done = this.done.filter((other) => other !== step);
      throw new Error(`That answer was not saved. ${error.message}`);
    }
  }

  async #takeBack({ saved }) {
    if (saved) await takeBack([saved]);
  }

  #inTurn(sample, task) {
    inTurn([sample], task)
      .catch((error) => toast(error.message, "bad"))
      .then(this.onChange);
  }
}
