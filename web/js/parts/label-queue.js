// The samples in hand. Pictures are fetched ahead and answers are saved behind, so that a key
// never waits for the network.
import { call, get, query, send, url } from "../api.js";
import { h } from "../dom.js";
import { toast } from "./dialogs.js";

const AHEAD = 6;
const MOST = 500;
const STALE_MS = 20_000;
const RETRY_MS = 3_000;

let unsaved = 0;
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

export class LabelQueue {
  /** Samples to ask, the one on screen first. */
  waiting = [];
  /** Steps that can be undone: `{sample, answer, saved}`, with no answer for a skip. */
  done = [];
  loaded = false;
  #activeAt = Date.now();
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
    const isStale = () => Date.now() - this.#activeAt > STALE_MS;
    if (this.waiting.length >= AHEAD && !isStale()) return;
    const limit = Math.min(this.skipped + 3 * AHEAD, MOST);
    const samples = await get(`/api/samples${query({ camera: this.camera, limit })}`);
    if (isStale()) await this.#dropStale();
    for (const sample of samples) {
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
    this.#activeAt = Date.now();
    const step = { sample: this.waiting.shift(), answer, saved: false };
    this.done.push(step);
    this.onChange();
    if (answer) {
      unsaved++;
      this.#inTurn(() => this.#save(step));
    }
    if (this.waiting.length === AHEAD - 1) this.fill().catch(console.debug);
  }

  undo() {
    const step = this.done.pop();
    if (!step) return;
    this.#activeAt = Date.now();
    this.waiting.unshift(step.sample);
    this.onChange();
    this.#inTurn(() => step.saved && call("DELETE", url`/api/samples/${step.sample.id}/label`));
  }

  askSkippedAgain() {
    this.waiting.push(...this.done.filter(({ answer }) => !answer).map(({ sample }) => sample));
    this.done = this.done.filter(({ answer }) => answer);
    this.onChange();
  }

  /** While nobody answers, more urgent samples come, and old ones are deleted to make room. */
  async #dropStale() {
    this.#activeAt = Date.now();
    for (const { id } of this.waiting.splice(1)) this.#seen.delete(id);
    const [shown] = this.waiting;
    if (!shown) return;
    await get(url`/api/samples/${shown.id}`).catch((error) => {
      if (error.refused) this.waiting = this.waiting.filter((sample) => sample !== shown);
    });
  }

  /** An answer is kept until the server takes or refuses it, through a restart if need be. */
  async #put({ sample, answer }) {
    for (let attempt = 0; ; attempt++) {
      try {
        const path = url`/api/samples/${sample.id}/label`;
        return await send("PUT", path, answer, AbortSignal.timeout(30_000));
      } catch (error) {
        if (error.refused) throw error;
        if (!attempt) toast(`${error.message} Your answers wait here, and will be sent.`, "bad");
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
      }
    }
  }

  async #save(step) {
    try {
      await this.#put(step);
      step.saved = true;
    } catch (error) {
      // If the server still wants this sample, the next fill asks it again.
      if (this.done.includes(step)) this.#seen.delete(step.sample.id);
      this.done = this.done.filter((other) => other !== step);
      throw new Error(`That answer was not saved. ${error.message}`);
    } finally {
      unsaved--;
      this.onChange();
    }
  }

  /** An undo must not overtake the answer that it takes back. */
  #inTurn(task) {
    this.#saving = this.#saving.then(task).catch((error) => toast(error.message, "bad"));
  }
}
