// The samples in hand. Pictures are fetched ahead and answers are saved behind, so that a key
// never waits for the network.
import { send, url } from "../api.js";
import { sleep } from "../timing.js";
import { toast } from "./dialogs.js";
import { asSeen, askFor } from "./labeller.js";
import { withPicture } from "./sample-picture.js";

const IN_HAND = 10;
const RETRY_MS = 3_000;

let unsent = 0;
addEventListener("beforeunload", (event) => unsent && event.preventDefault());

export class LabelQueue {
  /** Samples to ask, the one on screen first. */
  waiting = [];
  /** Steps that can be undone: `{sample, answer, saved}`, with no answer for a skip. */
  done = [];
  loaded = false;
  /** By id, the samples whose answer or undo is on its way, which the server's list lags. */
  #sending = new Map();
  #changes = 0;
  #filling = null;
  #saving = Promise.resolve();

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
    const sending = new Set(this.#sending.keys());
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
      toast("That sample has left the queue, or gone to someone else.", "info");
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
      if (ok) return;
      this.waiting = this.waiting.filter((other) => other !== sample);
      this.onChange();
    });
    return sample;
  }

  /** A change is kept until the server takes or refuses it, through a restart if need be. */
  async #put(path, body) {
    for (let attempt = 0; ; attempt++) {
      try {
        return await (await send("PUT", path, body, AbortSignal.timeout(30_000))).json();
      } catch (error) {
        if (error.refused) throw error;
        if (!attempt) toast(`${error.message} Your answers wait here, and will be sent.`, "bad");
        await sleep(RETRY_MS);
      }
    }
  }

  async #save(step) {
    try {
      const path = url`/api/samples/${step.sample.id}/label`;
      step.saved = await this.#put(path, { ...step.answer, answered_at: null });
    } catch (error) {
      // If the server still wants this sample, the next fill asks it again.
      this.done = this.done.filter((other) => other !== step);
      throw new Error(`That answer was not saved. ${error.message}`);
    }
  }

  async #takeBack({ saved }) {
    if (saved) await this.#put("/api/labels", { samples: asSeen([saved]), label: null });
  }

  /** An undo must not overtake the answer that it takes back. */
  #inTurn({ id }, task) {
    unsent++;
    const turn = this.#saving
      .then(task)
      .catch((error) => toast(error.message, "bad"))
      .then(() => {
        unsent--;
        if (this.#sending.get(id) === turn) this.#sending.delete(id);
        this.onChange();
      });
    this.#saving = turn;
    this.#sending.set(id, turn);
  }
}
