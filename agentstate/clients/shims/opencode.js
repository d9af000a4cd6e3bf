// OpenCode's plugin. It tells agentstate what happens and does as it is answered: it has no rules.

import { appendFileSync, rmSync, watch } from "node:fs";
import { homedir } from "node:os";
import { connect, SHELL } from "./opencode-worker.js";

/**
 * @typedef {Record<string, any>} Data Something of OpenCode's, whose types are a download.
 * @typedef {import("./opencode-worker.js").Ask} Ask
 * @typedef {{session?: Session}} Screen Holds the session that the person last typed into.
 */

/** The directories that have this plugin. It is loaded twice if both user and project have it. */
const SERVED = Symbol.for("agentstate.directories");
const HOME = (process.env.AGENTSTATE_HOME || "~/.agentstate").replace(/^~(?=\/)/, homedir);
/** It has a stand-in for each program that is held, so that a hold binds scripts too. */
const STAND_INS = `${HOME}/path`;

/**
 * What the file in `plugins/` exports.
 * @param {string[]} worker The command that starts one.
 */
export function plugin(worker) {
  /** @param {Data} input */
  async function server({ client, directory }) {
    /** @type {Set<string>} */
    const served = Reflect.get(globalThis, SERVED) ?? new Set();
    Reflect.set(globalThis, SERVED, served);
    if (served.has(directory) || (process.platform === "win32" && worker[0] === SHELL)) return {};
    const { ask, close } = connect(worker, directory);
    const sessions = new Sessions(client, ask);
    served.add(directory);
    return {
      ...hooks(sessions),
      async dispose() {
        served.delete(directory);
        await sessions.endAll();
        await close();
      },
    };
  }
  return { id: "agentstate", server };
}

/**
 * @param {Sessions} sessions
 * @returns {Record<string, (input: Data, output: Data) => Promise<unknown>>}
 */
function hooks(sessions) {
  return {
    "chat.message": ({ sessionID }, { message, parts }) =>
      sessions.with(sessionID, (session) => session.prompted(message, parts)),
    "tool.execute.before": ({ sessionID, callID, tool }, { args }) =>
      sessions.with(sessionID, (session) => session.judge(callID, tool, args)),
    "tool.execute.after": ({ sessionID, callID }, result) =>
      sessions.with(sessionID, (session) => session.returned(callID, result)),
    "shell.env": ({ sessionID, callID }, { env }) =>
      sessions.ifKnown(sessionID, (session) => session.aboutToRun(callID, env)),
    // The only hook between a compaction and the model's next step.
    "experimental.chat.messages.transform": (_, { messages }) =>
      sessions.ifKnown(messages.at(-1)?.info.sessionID, (s) => s.continuing(messages.at(-1))),
    event: ({ event: { type, properties } }) => sessions.noticed(type, properties).catch(() => {}),
  };
}

/** The sessions of one directory. OpenCode gives each subagent a session, with a parent. */
class Sessions {
  /** @type {Map<string, Promise<Session>>} Each resolves once its session's last step is done. */
  #latest = new Map();
  /** @type {Screen} */
  #screen = {};
  #client;
  #ask;

  /**
   * @param {Data} client
   * @param {Ask} ask
   */
  constructor(client, ask) {
    this.#client = client;
    this.#ask = ask;
  }

  /**
   * Take a session's steps in order: OpenCode does not wait for the hook that reports an event.
   * @param {string} id
   * @param {(session: Session) => unknown} step
   */
  async with(id, step) {
    const ready = this.#latest.get(id) ?? this.#open(id, "resume");
    const done = ready.then(step);
    const next = done.catch(() => {}).then(() => ready);
    this.#latest.set(id, next);
    next.catch(() => this.#latest.delete(id));
    await done;
  }

  /** @type {Sessions["with"]} */
  async ifKnown(id, step) {
    if (this.#latest.has(id)) await this.with(id, step);
  }

  /**
   * @param {string} type
   * @param {Data} facts
   */
  async noticed(type, facts) {
    const id = facts.sessionID;
    if (type === "session.created") this.#latest.set(id, this.#open(id, "startup", facts.info));
    // A session can be resumed and compacted with no prompt in between.
    if (type === "session.compacted") await this.with(id, (session) => session.compacted());
    else await this.ifKnown(id, (session) => session.noticed(type, facts));
    if (type === "session.deleted") this.#latest.delete(id);
  }

  async endAll() {
    await Promise.allSettled([...this.#latest.keys()].map((id) => this.with(id, (s) => s.end())));
  }

  /**
   * @param {string} id
   * @param {string} source
   * @param {Data} [known]
   */
  async #open(id, source, known) {
    const get = async (/** @type {string} */ id) =>
      (await this.#client.session.get({ path: { id }, throwOnError: true })).data;
    const info = known ?? (await get(id));
    let root = info;
    while (root.parentID) root = await get(root.parentID);
    const own = {
      agent_id: id,
      agent_type: info.agent,
      parent_id: info.parentID,
      task: info.title,
    };
    const identity = { session_id: root.id, ...(info.parentID && own) };
    return new Session(this.#client, this.#ask, this.#screen, identity, source);
  }
}

class Session {
  /** @type {Map<string, Data>} The calls in progress, as payloads describe them. */
  #calls = new Map();
  /** @type {Set<string>} The prompts that wait for the person. */
  #prompts = new Set();
  /** @type {string[]} Context that waits for something to carry it to the model. */
  #unsaid = [];
  /** @type {Data | undefined} The latest prompt, whose agent and model a wake-up keeps. */
  #message;
  /** @type {import("node:fs").FSWatcher[]} */
  #watchers = [];
  /** @type {string[]} */
  #wakeFiles = [];
  #isBusy = false;
  #lastWords = "";
  #error = "";
  #client;
  #ask;
  #screen;
  #identity;
  #id;
  #isSubagent;
  /** Why it has started, until agentstate is told. That waits for a way to deliver the answer. */
  #source;

  /**
   * @param {Data} client
   * @param {Ask} ask
   * @param {Screen} screen
   * @param {{session_id: string, agent_id?: string}} identity
   * @param {string} source
   */
  constructor(client, ask, screen, identity, source) {
    this.#client = client;
    this.#ask = ask;
    this.#screen = screen;
    this.#identity = identity;
    this.#id = identity.agent_id ?? identity.session_id;
    this.#isSubagent = Boolean(identity.agent_id);
    this.#source = source;
  }

  /**
   * @param {Data} message
   * @param {Data[]} parts
   */
  async prompted(message, parts) {
    this.#message = message;
    const typed = parts.filter((part) => part.type === "text" && !part.synthetic && !part.ignored);
    const prompt = typed.map((part) => part.text).join("\n");
    await this.#start();
    if (prompt && !this.#isSubagent) {
      this.#takeScreen();
      const { refusal } = await this.#tell("UserPromptSubmit", { prompt });
      if (refusal) throw new Error(refusal);
    }
    if (this.#unsaid.length) parts.push(this.#asPart(message));
  }

  /**
   * OpenCode runs the call unless this throws.
   * @param {string} id
   * @param {string} name
   * @param {Data} args
   */
  async judge(id, name, args) {
    const servers = name.includes("_") ? (await this.#client.mcp.status()).data : {};
    const call = { tool_use_id: id, tool_name: name, tool_input: args };
    const described = { ...call, mcp_servers: Object.keys(servers ?? {}) };
    const { updatedInput } = await this.#verdict("PreToolUse", described);
    if (updatedInput) {
      for (const key of Object.keys(args)) delete args[key];
      Object.assign(args, updatedInput);
    }
    this.#calls.set(id, described);
  }

  /**
   * A command has been approved, and runs unless this throws. One that the person typed after `!`
   * is no call, and so stays the operator's.
   * @param {string} id
   * @param {Data} env
   */
  async aboutToRun(id, env) {
    const call = this.#calls.get(id);
    if (!call) return;
    env.OPENCODE_SESSION_ID = this.#identity.session_id;
    if (process.platform !== "win32") env.PATH = `${STAND_INS}:${env.PATH ?? process.env.PATH}`;
    const { permissionDecisionReason } = await this.#tell("BeforeToolRun", call);
    if (permissionDecisionReason && this.#calls.delete(id)) {
      throw new Error(permissionDecisionReason);
    }
  }

  /**
   * @param {string} id
   * @param {Data | undefined} result
   */
  async returned(id, result) {
    const call = this.#calls.get(id);
    if (!this.#calls.delete(id)) return;
    await this.#start();
    const tool_response = { output: result?.output, exit: result?.metadata?.exit };
    await this.#tell("PostToolUse", { ...call, tool_response });
    // In code mode, "CALL/1" is a call whose result goes to the script of CALL.
    const isInner = [...this.#calls.keys()].some((outer) => id.startsWith(`${outer}/`));
    if (!result || !this.#unsaid.length || isInner) return;
    const text = this.#unsaid.splice(0).join("\n");
    // Of an MCP tool's long result, only the start is kept.
    if (Array.isArray(result.content)) result.content.unshift({ type: "text", text });
    else result.output += `\n\n${text}`;
  }

  /** @param {Data} last The last message that the model is about to be sent. */
  async continuing({ info, parts }) {
    if (this.#source !== "compact" || info.role !== "user") return;
    await this.#start();
    if (!this.#unsaid.length) return;
    const body = this.#asPart(info);
    parts.push(body);
    // That serves one step. The client that plugins are given has no method for keeping a part.
    const url = `/session/${this.#id}/message/${info.id}/part/${body.id}`;
    await this.#client._client.patch({ url, body });
  }

  /**
   * @param {string} type
   * @param {Data} facts
   */
  async noticed(type, facts) {
    switch (type) {
      case "message.part.updated":
        return this.#partChanged(facts.part);
      case "permission.asked":
      case "question.asked":
        this.#prompts.add(facts.id);
        return this.#asked(type, facts.id, this.#calls.get(facts.tool?.callID));
      case "permission.replied":
      case "question.replied":
      case "question.rejected":
        if (!this.#prompts.delete(facts.requestID) || this.#prompts.size) return;
        return this.#tell("PromptAnswered");
      case "session.error":
        this.#error = facts.error?.name ?? "";
        return;
      case "session.status":
        return facts.status.type === "idle" ? this.#stopped() : this.#working();
      case "session.deleted":
        return this.end();
    }
  }

  /**
   * @param {string} asked
   * @param {string} id
   * @param {Data | undefined} call
   */
  async #asked(asked, id, call) {
    await this.#tell("PermissionRequest", { ...call, asked });
    // The session's later steps, such as an answer at its own screen, must not wait for this.
    this.#tell("AwaitAnswer", call)
      .then(({ resolution: body }) => {
        if (!body || !this.#prompts.has(id)) return;
        const action = asked === "question.asked" && !body.answers ? "reject" : "reply";
        return this.#client._client.post({ url: `/${asked.split(".")[0]}/${id}/${action}`, body });
      })
      .catch((error) => this.#show(`agentstate could not pass your answer on: ${error}`));
  }

  compacted() {
    this.#source = "compact";
  }

  async end() {
    for (const watcher of this.#watchers.splice(0)) watcher.close();
    this.#wakeFiles = [];
    if (!this.#isSubagent) await this.#tell("SessionEnd");
  }

  async #start() {
    const source = this.#source;
    this.#source = "";
    const isCompacted = source === "compact";
    if (this.#isSubagent && !isCompacted) {
      if (source) await this.#tell("SubagentStart");
    } else if (source) {
      const { watchPaths = [] } = await this.#tell("SessionStart", { source });
      this.#wakeFiles = watchPaths;
      this.#screen.session ??= this;
      this.#followScreen();
    }
  }

  #takeScreen() {
    const earlier = this.#screen.session;
    this.#screen.session = this;
    if (earlier) earlier.#followScreen();
    this.#followScreen();
  }

  /** Only the session on screen has a wake file, so a sender is told that others stay idle. */
  #followScreen() {
    try {
      if (this.#screen.session !== this) {
        for (const watcher of this.#watchers.splice(0)) watcher.close();
        for (const path of this.#wakeFiles) rmSync(path, { force: true });
      } else if (!this.#watchers.length) {
        this.#watchers = this.#wakeFiles.map((path) => {
          appendFileSync(path, "");
          return watch(path, { persistent: false }, () => this.#wake(path).catch(() => {}));
        });
      }
    } catch (error) {
      this.#show(`agentstate cannot wake this session: ${error}`);
    }
  }

  /** @param {string} file_path */
  async #wake(file_path) {
    const { wake } = await this.#tell("FileChanged", { file_path });
    if (!wake) return;
    // No plugin hears of `/new` until its first prompt, so the session is brought back into view.
    await this.#client._client.post({ url: "/tui/select-session", body: { sessionID: this.#id } });
    // Without these, a session in plan mode would wake as the default agent, which may edit.
    const { agent, model, system } = this.#message ?? {};
    const parts = [{ type: "text", text: wake }];
    const body = { agent, model, system, variant: model?.variant, parts };
    await this.#client.session.promptAsync({ path: { id: this.#id }, body });
  }

  /**
   * A call that fails has no hook of its own.
   * @param {Data} part
   */
  async #partChanged(part) {
    if (part.type === "text" && part.time?.end && !part.synthetic) this.#lastWords = part.text;
    const call = this.#calls.get(part.callID);
    if (part.state?.status === "error" && this.#calls.delete(part.callID)) {
      await this.#tell("PostToolUseFailure", { ...call, error: part.state.error });
    }
  }

  #working() {
    this.#isBusy = true;
    this.#error = "";
  }

  /** After Esc, the ends of its calls are reported later than this, and must not restart it. */
  async #stopped() {
    if (!this.#isBusy) return;
    const facts = { error: this.#error, last_assistant_message: this.#lastWords };
    this.#isBusy = false;
    this.#lastWords = "";
    this.#calls.clear();
    this.#prompts.clear();
    if (this.#isSubagent) this.#source ||= "resume";
    await this.#tell(this.#isSubagent ? "SubagentStop" : "Stop", facts);
  }

  /**
   * Throws unless agentstate has judged the call, and has nothing against it.
   * @param {string} name
   * @param {Data} call
   */
  async #verdict(name, call) {
    const answer = await this.#answer(name, call).catch((error) => ({ wake: String(error) }));
    const { permissionDecision, permissionDecisionReason, updatedInput, wake } =
      /** @type {Data} */ (answer);
    if (wake) {
      throw new Error(
        `agentstate could not judge this call, so it was not run: ${wake.trim()}\n` +
          "Ask the user to run `agentstate doctor`.",
      );
    }
    if (permissionDecision) throw new Error(permissionDecisionReason);
    return { updatedInput };
  }

  /**
   * For all but a verdict. A failure here must not fail the person's turn.
   * @param {string} name
   * @param {Data} [facts]
   * @returns {Promise<Data>}
   */
  #tell(name, facts) {
    return this.#answer(name, facts).catch(() => ({}));
  }

  /**
   * @param {string} hook_event_name
   * @param {Data} [facts]
   */
  async #answer(hook_event_name, facts) {
    const model = this.#message?.model?.modelID;
    const answer = await this.#ask({ hook_event_name, ...this.#identity, model, ...facts });
    if (answer.additionalContext) this.#unsaid.push(answer.additionalContext);
    if (answer.systemMessage) this.#show(answer.systemMessage);
    return answer;
  }

  /** @param {string} message */
  #show(message) {
    this.#client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
  }

  /**
   * What is unsaid, as a part that the model reads and the person is not shown.
   * @param {Data} message
   */
  #asPart(message) {
    const text = this.#unsaid.splice(0).join("\n");
    const id = message.id.replace("msg_", "prt_z"); // Parts are in the order of their ids.
    return { id, sessionID: this.#id, messageID: message.id, type: "text", synthetic: true, text };
  }
}
