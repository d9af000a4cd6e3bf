// Claude Code's mod. It passes the events of each tool call to the worker, and has no rules.
// The client reads this source before it loads it, so every event's name is written out.

import { Channel } from "./channel.js";
import config from "./config.js";

/**
 * @typedef {import("claude-code").EngineInterface} Engine
 * @typedef {import("claude-code").PreToolUseResult} Verdict
 * @typedef {import("claude-code").ClassicHookInputs} Inputs
 * @typedef {Inputs[keyof Inputs]} Payload
 * @typedef {{tool: string, tool_use_id?: string, agentId?: string, $shadowed?: object}} Call
 *   The tool's arguments lie beside these keys. Any that has one's name is in `$shadowed`.
 */

const UNJUDGED =
  "agentstate could not judge this call. Approve it only if it is safe, and run `agentstate doctor`.";
/** A call that runs this soon after its verdict has waited for nobody. */
const FRESH_MS = 100;

const channel = new Channel();
/** @type {Record<string, string> | undefined} What the client gives a command hook. */
let environment;
/** @type {Map<string | undefined, Partial<Payload>>} What each agent's last event said of it. */
const callers = new Map();
/** @type {Map<string | undefined, string | undefined>} The subagent behind each of their calls. */
const owners = new Map();
/** @type {Map<string | undefined, {at: number, input: string}>} Verdicts that may still stand. */
const judged = new Map();

/** @type {import("claude-code").Register} */
export const register = (on) => {
  on("session.start", ($, e, next) => attach($).then(() => next(e)));
  on("classic.SessionStart", ($, e, next) => attach($).then(() => next(remember(e))));
  on("classic.UserPromptSubmit", async ($, e, next) => {
    judged.clear();
    await attach($);
    await ask($, { hook_event_name: "" }).catch(() => {}); // A worker may have died while idle.
    return next(remember(e));
  });
  on("classic.SubagentStart", (_, e, next) => next(remember(e)));

  const { timeouts } = config;
  if (timeouts.PreToolUse) guard(on);
  if (timeouts.PostToolBatch) on("classic.PostToolBatch", ($, e, next) => tell($, e, next(e)));
  if (timeouts.PostToolUse) on("classic.PostToolUse", ($, e, next) => tell($, e, next(e)));
  if (timeouts.PostToolUseFailure) {
    on("classic.PostToolUseFailure", ($, e, next) => tell($, e, next(e)));
  }
  if (timeouts.FileChanged) on("classic.FileChanged", ($, e, next) => tell($, e, next(e)));

  // A mod's hook on `classic.PermissionRequest` makes the client wait for every script hook. Ours
  // waits for the person's answer, so that would hold up an approval by one of the user's own.
  on("tool.run", async ($, e, next) => {
    const { at = 0, input } = judged.get(e.tool_use_id) ?? {};
    judged.delete(e.tool_use_id);
    if (Date.now() - at < FRESH_MS && input === JSON.stringify(inputOf(e))) return next(e);
    // The person has approved the call, so refusing it for a fault of ours would leave no way on.
    const { deny } = await judge($, "BeforeToolRun", e).catch((error) => report($, error));
    return deny ? { deny } : next(e);
  });
};

/** @param {import("claude-code").On} on */
function guard(on) {
  // `classic.PreToolUse` does not say whose call it is. `tool.call` does, and encloses it.
  on("tool.call", { agentId: /./ }, (_, e, next) => {
    owners.set(e.tool_use_id, e.agentId);
    return next(e).finally(() => owners.delete(e.tool_use_id));
  });
  on("classic.PreToolUse", async ($, e, next) => {
    const call = { ...e, agentId: owners.get(e.tool_use_id) };
    const verdict = judge($, "PreToolUse", call).then(
      (ours) => {
        const input = JSON.stringify(ours.updatedInput ?? inputOf(e));
        judged.set(e.tool_use_id, { at: Date.now(), input });
        return ours;
      },
      () => ({ ask: UNJUDGED }),
    );
    const [ours, theirs] = await Promise.all([verdict, next(e)]);
    return stricter(ours, theirs);
  }).catch(async (_, e, next) => stricter({ ask: UNJUDGED }, await next(e)));
}

/**
 * Have a worker ready, and learn the session's variables, which /clear changes.
 * @param {Engine} $
 */
async function attach($) {
  // Our own children are blind to both marks, or the script would stand aside for us.
  environment = { ...(await $.process.hookEnv()), AGENTSTATE_MOD: "", AGENTSTATE_WORKER: "" };
  await channel.start(hostOf($));
}

/**
 * @template {Payload} E
 * @param {E} e
 */
function remember(e) {
  const { session_id, transcript_path, agent_type, permission_mode, model } = e;
  callers.set(e.agent_id, { session_id, transcript_path, agent_type, permission_mode, model });
  return e;
}

/**
 * Our verdict on a call, from the payload that a command hook would have had.
 * @param {Engine} $
 * @param {string} event
 * @param {Call} call
 * @returns {Promise<Verdict>}
 */
async function judge($, event, call) {
  const { tool, tool_use_id, agentId } = call;
  const session = callers.get(undefined);
  const reply = await ask($, {
    ...callers.get(agentId),
    session_id: session?.session_id ?? (await $.session.id()),
    transcript_path: session?.transcript_path,
    cwd: await $.session.cwd(),
    agent_id: agentId,
    hook_event_name: event,
    tool_name: tool,
    tool_input: inputOf(call),
    tool_use_id,
  });
  const { permissionDecision, permissionDecisionReason, additionalContext, updatedInput } =
    reply.hookSpecificOutput ?? {};
  return {
    ...(permissionDecision && { [permissionDecision]: permissionDecisionReason }),
    ...(additionalContext && { additionalContext: [additionalContext] }),
    ...(updatedInput && { updatedInput }),
  };
}

/** @param {Call} call */
function inputOf({ tool, tool_use_id, agentId, $shadowed, ...input }) {
  return { ...$shadowed, ...input };
}

/**
 * Two hooks' verdicts as one, the way that the client adds up command hooks'.
 * @param {Verdict} ours
 * @param {Verdict} theirs
 * @returns {Verdict}
 */
function stricter(ours, theirs) {
  const { allow, ask, deny, ...rest } = { ...theirs, ...ours, ...contexts(ours, theirs) };
  if (deny !== undefined) return { ...rest, deny };
  if (ask !== undefined) return { ...rest, ask };
  return allow ? { ...rest, allow } : rest;
}

/**
 * Pass on an event that needs no verdict, and add our reply to that of the other hooks.
 * @template {import("claude-code").ClassicResult} R
 * @param {Engine} $
 * @param {Payload} e
 * @param {Promise<R>} others
 * @returns {Promise<R>}
 */
async function tell($, e, others) {
  const answer = ask($, e.hook_event_name === "FileChanged" ? e : remember(e));
  const [reply, theirs] = await Promise.all([answer.catch((error) => report($, error)), others]);
  const text = reply.hookSpecificOutput?.additionalContext;
  return {
    ...theirs,
    ...contexts({ additionalContext: text ? [text] : [] }, theirs),
    ...(reply.reason && { block: [theirs.block, reply.reason].filter(Boolean).join("\n") }),
  };
}

/** @param {...{additionalContext?: string[]}} results */
function contexts(...results) {
  const additionalContext = results.flatMap((result) => result.additionalContext ?? []);
  return additionalContext.length ? { additionalContext } : {};
}

/**
 * @param {Engine} $
 * @param {{hook_event_name: string} & Record<string, unknown>} payload
 */
async function ask($, payload) {
  if (!environment) await attach($);
  const timeoutMs = 1000 * (config.timeouts[payload.hook_event_name] ?? config.timeout);
  const { reply, wake } = await channel.ask(hostOf($), payload, environment ?? {}, timeoutMs);
  if (reply.systemMessage) $.ui.log(reply.systemMessage);
  const asUser = reply.asUser ? { asUser: /** @type {const} */ (true) } : {};
  // The client takes no prompt from inside a hook.
  if (wake) $.clock.after(1, () => $.prompt.submit({ text: wake, wait: false, ...asUser }));
  return reply;
}

/**
 * @param {Engine} $
 * @param {unknown} error
 * @returns {Record<string, any>} An empty reply.
 */
function report($, error) {
  $.ui.log(`agentstate could not run (${error}). Run \`agentstate doctor\`.`);
  return {};
}

/**
 * @param {Engine} $
 * @returns {import("./channel.js").Host}
 */
function hostOf($) {
  // The caller's own directory may be a worktree, which goes when its agent does.
  const cwd = environment?.CLAUDE_PROJECT_DIR;
  return {
    async open() {
      const { token, pid } = await $.process.open({ argv: config.worker, cwd, env: environment });
      // Script hooks leave these events to us while that worker lives. Unloading the mod ends it.
      const mark = [environment?.CLAUDE_PID, pid, ...Object.keys(config.timeouts)];
      await $.env.set("AGENTSTATE_MOD", mark.join(" "));
      return {
        send: (text) => $.process.send({ token, text }),
        async read() {
          const piece = await $.process.read({ token });
          if ("exit" in piece) return undefined;
          return "text" in piece && piece.stream === "stdout" ? piece.text : "";
        },
        kill: () =>
          $.process.signal({ token, signal: "SIGKILL" }).finally(() => $.process.close({ token })),
      };
    },
    runScript: (stdin, env, timeoutMs) =>
      $.process.run(config.script, { cwd, env, stdin, timeoutMs: Math.min(timeoutMs, 600_000) }),
    every: (ms, tick) => $.clock.every(ms, tick),
  };
}
