// A Copilot CLI extension that lets `broadcast --wake` reach an idle session. Hooks do all the rest.

import { spawnSync } from "node:child_process";
import { watch } from "node:fs";

/**
 * @typedef {object} Session The part of Copilot's SDK that this uses.
 * @property {string} sessionId
 * @property {(event: string, listener: (event: {agentId?: string}) => void) => unknown} on
 * @property {(message: {prompt: string}) => Promise<unknown>} send
 */

const WAKE_STATUS = 2;
const TIMEOUT_MS = 30_000;

/**
 * @param {Session} session
 * @param {string[]} script The command that runs the hook once.
 */
export function serve(session, [program = "", ...args]) {
  /** @param {object} payload */
  function tell(payload) {
    const input = JSON.stringify({ session_id: session.sessionId, ...payload });
    return spawnSync(program, args, { input, encoding: "utf8", timeout: TIMEOUT_MS });
  }

  const { stdout } = tell({ hook_event_name: "CwdChanged" });
  const file = JSON.parse(stdout?.trim().split("\n").pop() || "{}").watchPaths?.[0];
  if (!file) return; // The package is gone, or is switched off.

  // A working agent hears of a message at its next call, so it is nudged only if its turn ends first.
  let isWorking = false;
  let hasNews = true;
  function nudge() {
    if (isWorking || !hasNews) return;
    hasNews = false;
    const { status, stderr } = tell({ hook_event_name: "FileChanged", file_path: file });
    if (status === WAKE_STATUS) void session.send({ prompt: stderr });
  }

  session.on("assistant.turn_start", ({ agentId }) => {
    if (!agentId) isWorking = true;
  });
  session.on("assistant.idle", ({ agentId }) => {
    if (!agentId) isWorking = false;
    nudge();
  });
  watch(file, () => {
    hasNews = true;
    nudge();
  });
  nudge();
}
