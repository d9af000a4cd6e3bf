// A shim's side of the protocol in hook/worker.py. It uses nothing of any one client or runtime.

/**
 * @typedef {object} Child A running worker.
 * @property {(text: string) => Promise<unknown>} send
 * @property {() => Promise<string | undefined>} read The next piece of its stdout, or undefined
 *   once it has exited. Calls may overlap, and are answered in order.
 * @property {() => Promise<unknown>} kill With SIGKILL, since it may be stopped.
 *
 * @typedef {object} Host How this runtime starts processes and timers.
 * @property {() => Promise<Child>} open
 * @property {(stdin: string, env: Env, timeoutMs: number) => Promise<Exit>} runScript
 * @property {(ms: number, tick: () => void) => {cancel: () => void}} every
 *
 * @typedef {Record<string, string>} Env
 * @typedef {{exitCode: number, stdout: string, stderr: string}} Exit
 * @typedef {{reply: Record<string, any>, wake?: string}} Answer
 * @typedef {{id: number, reply?: Answer["reply"], wake?: string, token?: string}} Line
 */

/** A busy worker writes every second, so this much silence means that it has hung. */
const SILENCE_MS = 4000;
/** A longer event goes to the script, whose memory is given back. */
const MAX_CHARACTERS = 1 << 19;
const WAKE_STATUS = 2;

export class Channel {
  /** @type {Worker | undefined} */
  #worker;

  /**
   * Have a worker ready, so that the next event does not wait for Python to start.
   * @param {Host} host
   */
  async start(host) {
    await this.#usable(host).started;
  }

  /** @param {Host} host */
  #usable(host) {
    if (!this.#worker?.isUsable) this.#worker = new Worker(host);
    return this.#worker;
  }

  /**
   * The worker's answer or, failing that, the script's. Rejects if neither gives one.
   * @param {Host} host
   * @param {object} payload
   * @param {Env} env
   * @param {number} timeoutMs For each of the two.
   * @returns {Promise<Answer>}
   */
  async ask(host, payload, env, timeoutMs) {
    const text = JSON.stringify(payload);
    if (text.length <= MAX_CHARACTERS) {
      const answer = await this.#usable(host).ask(text, env, timeoutMs);
      if (answer) return answer;
      await this.start(host);
    }
    const { exitCode, stdout, stderr } = await host.runScript(text, env, timeoutMs);
    if (exitCode !== 0 && exitCode !== WAKE_STATUS) {
      throw new Error(`the hook exited ${exitCode} ${stderr.slice(-200)}`.trim());
    }
    return { reply: JSON.parse(stdout || "{}"), wake: exitCode === WAKE_STATUS ? stderr : "" };
  }

  /** For a runtime that does not end its children when the session ends. */
  async close() {
    await this.#worker?.end();
  }
}

class Worker {
  isUsable = true;
  #child;
  #watch;
  /** @type {Map<number, {askedAt: number, timeoutMs: number, settle: (line?: Line) => void}>} */
  #waiting = new Map();
  #lastId = 0;
  #unread = "";
  #heardAt = 0;

  /** @param {Host} host */
  constructor(host) {
    this.#child = host.open();
    this.started = this.#child.catch(() => this.end());
    this.#watch = host.every(1000, () => this.#hasHung() && this.end());
  }

  /**
   * Undefined if the worker declines, dies or hangs.
   * @param {string} payload
   * @param {Env} env
   * @param {number} timeoutMs
   * @returns {Promise<Answer | undefined>}
   */
  async ask(payload, env, timeoutMs) {
    const id = ++this.#lastId;
    /** @type {Line | undefined} */
    const line = await new Promise((settle) => {
      this.#waiting.set(id, { askedAt: Date.now(), timeoutMs, settle });
      void this.#send(`{"id":${id},"env":${JSON.stringify(env)},"payload":${payload}}`);
      void this.#readFor(id);
    });
    if (line?.token) await this.#send(JSON.stringify({ received: line.token }));
    if (!line?.reply) this.isUsable = false;
    if (!this.isUsable && !this.#waiting.size) await this.end();
    return line?.reply && { reply: line.reply, wake: line.wake };
  }

  /** It is killed before its events are given up, since it may hold the database's lock. */
  async end() {
    this.isUsable = false;
    this.#watch.cancel();
    await this.#child.then((child) => child.kill()).catch(() => {});
    for (const { settle } of this.#waiting.values()) settle();
    this.#waiting.clear();
  }

  #hasHung() {
    const now = Date.now();
    return [...this.#waiting.values()].some(
      ({ askedAt, timeoutMs }) =>
        now - askedAt > timeoutMs || now - Math.max(askedAt, this.#heardAt) > SILENCE_MS,
    );
  }

  /** @param {string} line */
  #send(line) {
    return this.#child.then((child) => child.send(`${line}\n`)).catch(() => this.end());
  }

  /**
   * Each event reads while it waits, whoever's answer that brings. Claude Code times out a hook
   * that waits for anything but a call of its own.
   * @param {number} id
   */
  async #readFor(id) {
    try {
      const child = await this.#child;
      while (this.#waiting.has(id)) {
        const piece = await child.read();
        if (piece === undefined) return await this.end();
        this.#take(piece);
      }
    } catch {
      if (this.#waiting.has(id)) await this.end();
    }
  }

  /** @param {string} piece */
  #take(piece) {
    this.#heardAt = Date.now();
    const lines = (this.#unread + piece).split("\n");
    this.#unread = lines.pop() ?? "";
    for (const text of lines.filter(Boolean)) {
      /** @type {Line} */
      const line = JSON.parse(text);
      this.#waiting.get(line.id)?.settle(line);
      this.#waiting.delete(line.id);
    }
  }
}
