// Talks to the server. Every request is safe to repeat, so it is repeated until it gets a reply.

import { sleep } from "./stimulus/timing.js";
import { forget, recall, remember } from "./storage.js";

export const [UNKNOWN_LINK, BARRED, NOT_NOW, CROWDED] = [401, 403, 409, 429];
const NOTICE_MS = 2000; // before the person is told of a wait
const PATIENCE_MS = 15000; // before a request is given up and sent again
const RETRY_MS = 1000;

const banner = document.querySelector("#offline");

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
    this.isForParticipant = [UNKNOWN_LINK, BARRED, NOT_NOW, CROWDED].includes(status);
  }
}

function noticeOutage() {
  banner.hidden = false;
  dispatchEvent(new Event("connectionlost"));
}

export class Api {
  constructor(token) {
    this.token = token;
    this.outbox = `pixeldrift-outbox-${token}`;
  }

  async send(step, body = {}) {
    for (;;) {
      const slow = setTimeout(noticeOutage, NOTICE_MS);
      const reply = await this.#once(step, body).catch(() => null);
      clearTimeout(slow);
      if (reply) banner.hidden = true;
      if (reply?.ok) return reply.content;
      if (reply) throw new Refusal(reply.status, reply.content.message);
      noticeOutage();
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
    remember(this.outbox, JSON.stringify(report));
    try {
      return await this.send("answer", report);
    } finally {
      forget(this.outbox);
    }
  }

  async sendLeftover() {
    const report = JSON.parse(recall(this.outbox));
    // A refusal means that the server has no use for it, as after a restore from a backup.
    if (report) await this.report({ ...report, after_reload: true }).catch(console.warn);
  }
}
