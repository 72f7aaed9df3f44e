// Chooses the page by the address's fragment, and keeps it current while it can be seen.

import { announce, html, update } from "./dom.js";
import { overview } from "./overview.js";
import { rolloutPage } from "./rollout.js";

const REFRESH_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 15000;

const [page, trouble, filter] = ["page", "trouble", "filter"].map((id) => document.getElementById(id));
let draw = () => {};
let timer = null;
let latest = 0;

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const rollout = /^#\/rollouts\/([a-z0-9-]+\/[a-z0-9.-]+)$/.exec(location.hash)?.[1];
  document.title = rollout ? `${rollout} · Weighbridge` : "Weighbridge";
  filter.hidden = Boolean(rollout);
  try {
    const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS);
    const reply = await fetch(rollout ? `api/rollouts/${rollout}` : "api/overview", { signal });
    if (!reply.ok && reply.status !== 404) throw new Error(await reply.text());
    const data = reply.ok ? await reply.json() : null;
    if (turn !== latest) return;
    draw = () => update(page, contents(rollout, data));
    draw();
    announce(trouble, null);
  } catch (error) {
    if (turn !== latest) return;
    announce(trouble, `This page may be out of date: ${error.message}`);
  }
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MILLISECONDS);
}

function contents(rollout, data) {
  if (!data) return [html("p.quiet", `There is no Rollout ${rollout}.`)];
  return rollout ? rolloutPage(data) : overview(data, filter.value);
}

filter.addEventListener("input", () => draw());
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", () => {
  draw = () => {};
  update(page, []);
  refresh();
});
refresh();
