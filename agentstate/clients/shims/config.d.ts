/** What `clients/claude/mod.py` writes beside the mod, as `config.js`. */
declare const config: {
  worker: string[];
  script: string[];
  /** Seconds, for each event that the mod serves, and for any other. */
  timeouts: Record<string, number>;
  timeout: number;
  /** The tools whose calls are checked again after approval. */
  rechecked: string[];
  /** The tools that must not be hooked. */
  unhooked: string[];
};
export default config;
