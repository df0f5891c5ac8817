// Answers and undos on their way to the server. They outlast a network cut, and a change of page.
import { send } from "../api.js";
import { h } from "../dom.js";
import { sleep } from "../timing.js";
import { toast } from "./dialogs.js";
import { asSeen } from "./labeller.js";

const RETRY_MS = 3_000;
const TIMEOUT_MS = 30_000;

/** By sample id, the last change of it that is still on its way. */
const turns = new Map();
let lastTurn = Promise.resolve();
addEventListener("beforeunload", (event) => turns.size && event.preventDefault());

/** The samples about which the server's lists are behind. */
export const unsentIds = () => [...turns.keys()];

/** Run `task` after those before it, so that an undo cannot overtake the answer it takes back. */
export function inTurn(samples, task) {
  const turn = lastTurn.then(task).finally(() => {
    for (const { id } of samples) if (turns.get(id) === turn) turns.delete(id);
  });
  for (const { id } of samples) turns.set(id, turn);
  // Its failure is the caller's to show.
  lastTurn = turn.catch(() => {});
  return turn;
}

/** Try until the server takes or refuses it, through a restart if need be. */
export async function putUntilAnswered(path, body) {
  for (let attempt = 0; ; attempt++) {
    try {
      return await (await send("PUT", path, body, AbortSignal.timeout(TIMEOUT_MS))).json();
    } catch (error) {
      if (error.refused) throw error;
      if (!attempt) toast(`${error.message} Keep this tab open: your change will be sent.`, "bad");
      await sleep(RETRY_MS);
    }
  }
}

/** `saved` are the samples as the reply to their answer gave them. */
export const takeBack = (saved) =>
  putUntilAnswered("/api/labels", { samples: asSeen(saved), label: null }).catch((error) => {
    throw new Error(`That was not undone. ${error.message}`);
  });

/** For beside the buttons, on a screen so narrow that the full tally is far below. */
export const savedNote = (saved) => saved > 0 && h("span.hint.saved", `${saved} saved`);
