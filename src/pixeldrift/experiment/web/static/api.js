// Talks to the server. Every request is safe to repeat, so it is repeated until it gets a reply.

import { sleep } from "./timing.js";

export const NOT_NOW = 409;
const PATIENCE_MS = 15000;
const RETRY_MS = 1000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export class Api {
  constructor(token) {
    this.token = token;
    this.outbox = `pixeldrift-outbox-${token}`;
  }

  async send(step, body = {}) {
    const banner = document.querySelector("#offline");
    for (;;) {
      const reply = await this.#once(step, body).catch(() => null);
      banner.hidden = reply !== null;
      if (reply?.ok) return reply.content;
      if (reply) throw new Refusal(reply.status, reply.content.message ?? `The server said ${reply.status}.`);
      dispatchEvent(new Event("connectionlost"));
      await sleep(RETRY_MS);
    }
  }

  // Null, or an exception, if the request is worth another try.
  async #once(step, body) {
    const reply = await fetch(`api/${step}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${this.token}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    return reply.status >= 500 ? null : { ok: reply.ok, status: reply.status, content: await reply.json() };
  }

  // The report stays in the browser's storage until the server has replied, so that it outlives this page.
  async report(report) {
    localStorage.setItem(this.outbox, JSON.stringify(report));
    try {
      return await this.send("answer", report);
    } finally {
      localStorage.removeItem(this.outbox);
    }
  }

  async sendLeftover() {
    const report = JSON.parse(localStorage.getItem(this.outbox));
    // A refusal means that the server has no use for it, as after a restore from a backup.
    if (report) await this.report({ ...report, after_reload: true }).catch(console.warn);
  }
}

// The token of the personal link. A shared link is swapped for one, which this browser then remembers.
export async function personalToken() {
  const query = new URLSearchParams(location.search);
  if (query.has("join")) {
    const id = query.get("PROLIFIC_PID") ?? "";
    if (!id || id.includes("{")) throw new Error("This link lacks your ID. Please open it from the recruiting site.");
    const key = `pixeldrift-joined-${query.get("join")}-${id}`;
    const bytes = crypto.getRandomValues(new Uint8Array(16));
    const token = localStorage.getItem(key) ?? Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
    localStorage.setItem(key, token);
    await new Api(encodeURIComponent(query.get("join"))).send("join", { token, external_id: id });
    history.replaceState(null, "", `${location.pathname}#${token}`);
  }
  return location.hash.slice(1);
}
