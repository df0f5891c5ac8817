// The samples in hand. Pictures are fetched ahead and answers are saved behind, so that a key
// never waits for the network.
import { call, get, query, url } from "../api.js";
import { h } from "../dom.js";
import { toast } from "./dialogs.js";

const AHEAD = 6;
const MOST = 500;

export class LabelQueue {
  /** Samples to ask, the one on screen first. */
  waiting = [];
  /** Steps that can be undone: `{sample, answer, saved}`, with no answer for a skip. */
  done = [];
  loaded = false;
  #seen = new Set();
  #saving = Promise.resolve();

  constructor(camera, onChange) {
    this.camera = camera;
    this.onChange = onChange;
  }

  get skipped() {
    return this.done.filter(({ answer }) => !answer).length;
  }

  async fill() {
    if (this.waiting.length >= AHEAD) return;
    const limit = Math.min(this.skipped + 3 * AHEAD, MOST);
    for (const sample of await get(`/api/samples${query({ camera: this.camera, limit })}`)) {
      if (this.#seen.has(sample.id) || this.waiting.length >= 2 * AHEAD) continue;
      this.#seen.add(sample.id);
      sample.picture = h("img", {
        src: url`/api/samples/${sample.id}/image`,
        alt: "The whole frame",
      });
      sample.ready = sample.picture.decode().then(
        () => true,
        () => false,
      );
      this.waiting.push(sample);
    }
    this.loaded = true;
    this.onChange();
  }

  /** Answer the sample on screen, or skip it. */
  next(answer) {
    const step = { sample: this.waiting.shift(), answer, saved: false };
    this.done.push(step);
    this.onChange();
    if (answer) this.#inTurn(() => this.#save(step));
    if (this.waiting.length === AHEAD - 1) this.fill().catch(console.debug);
  }

  undo() {
    const step = this.done.pop();
    if (!step) return;
    this.waiting.unshift(step.sample);
    this.onChange();
    this.#inTurn(() => step.saved && call("DELETE", url`/api/samples/${step.sample.id}/label`));
  }

  askSkippedAgain() {
    this.waiting.push(...this.done.filter(({ answer }) => !answer).map(({ sample }) => sample));
    this.done = this.done.filter(({ answer }) => answer);
    this.onChange();
  }

  async #save(step) {
    try {
      await call("PUT", url`/api/samples/${step.sample.id}/label`, step.answer);
      step.saved = true;
    } catch (error) {
      // If the server still wants this sample, the next fill asks it again.
      if (this.done.includes(step)) this.#seen.delete(step.sample.id);
      this.done = this.done.filter((other) => other !== step);
      throw new Error(`That answer was not saved. ${error.message}`);
    } finally {
      this.onChange();
    }
  }

  /** An undo must not overtake the answer that it takes back. */
  #inTurn(task) {
    this.#saving = this.#saving.then(task).catch((error) => toast(error.message, "bad"));
  }
}
