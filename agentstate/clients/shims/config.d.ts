/** What `clients/claude/mod.py` writes beside the mod, as `config.js`. */
declare const config: {
  worker: string[];
  script: string[];
  /** Seconds, for each event that the mod serves, and for any other. */
  timeouts: Record<string, number>;
  timeout: number;
};
export default config;
