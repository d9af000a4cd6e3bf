// How OpenCode's plugin reaches agentstate: through the worker, or else by the event's own command.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { Channel } from "./channel.js";

/**
 * @typedef {{command: string, args?: string[], timeout: number}} Hook
 * @typedef {(payload: Record<string, any>) => Promise<Record<string, any>>} Ask
 */

export const SHELL = "/bin/sh";

/**
 * @param {string[]} worker The command that starts one.
 * @param {string} cwd
 */
export function connect([program = "", ...args], cwd) {
  const file = readFileSync(new URL("hooks.json", import.meta.url));
  /** @type {Record<string, {hooks: Hook[]}[]>} */
  const groups = JSON.parse(new TextDecoder().decode(file)).hooks;
  const data = process.env.XDG_DATA_HOME || join(homedir(), ".local", "share");
  const record = resolve(data, "opencode", process.env.OPENCODE_DB || "opencode.db");
  const channel = new Channel();

  async function open() {
    // In a process group of its own, so that Ctrl-C leaves it to hear the session end.
    const child = spawn(program, args, { cwd, detached: true, stdio: ["pipe", "pipe", "ignore"] });
    child.stdin.on("error", () => {});
    await once(child, "spawn");
    const output = child.stdout.setEncoding("utf8")[Symbol.asyncIterator]();
    return {
      send: async (/** @type {string} */ line) => child.stdin.write(line),
      read: async () => (await output.next()).value,
      kill: async () => child.kill("SIGKILL"),
    };
  }

  /** @type {Ask} */
  async function ask(payload) {
    const hook = groups[payload.hook_event_name]?.[0]?.hooks[0];
    if (!hook) return {};
    const host = { open, every, runScript: (/** @type {string} */ stdin) => run(hook, cwd, stdin) };
    const whole = { ...payload, cwd, transcript_path: record };
    const { reply, wake } = await channel.ask(host, whole, {}, hook.timeout * 1000);
    return { ...reply, ...reply.hookSpecificOutput, wake };
  }
  return { ask, close: () => channel.close() };
}

/**
 * @param {number} ms
 * @param {() => void} tick
 */
function every(ms, tick) {
  const timer = setInterval(tick, ms);
  return { cancel: () => clearInterval(timer) };
}

/**
 * @param {Hook} hook
 * @param {string} cwd
 * @param {string} stdin
 */
async function run({ command, args, timeout }, cwd, stdin) {
  const [program, words] = args ? [command, args] : [SHELL, ["-c", command]];
  const child = spawn(program, words, { cwd, timeout: timeout * 1000, killSignal: "SIGKILL" });
  child.stdin.on("error", () => {}).end(stdin);
  const [[code], stdout, stderr] = await Promise.all([
    once(child, "exit"),
    text(child.stdout),
    text(child.stderr),
  ]);
  return { exitCode: code ?? -1, stdout, stderr };
}
