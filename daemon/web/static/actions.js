// Commands. Each is tied to the revision and the step that were shown when its button was pressed.

import { announce, html } from "./dom.js";

const ACTIONS = {
  Promote: { verb: "promote", look: "primary", effect: "It goes on from the present step." },
  "Promote fully": { verb: "promote", full: true, effect: "Every remaining pause and analysis is skipped." },
  Pause: { verb: "pause", effect: "It stays where it is until it is resumed." },
  Resume: { verb: "resume", effect: "It carries on with its steps." },
  Retry: { verb: "retry", look: "primary", effect: "The release starts again from its first step." },
  Abort: { verb: "abort", look: "danger", effect: "Traffic goes back to the stable revision." },
  "Abort at once": { verb: "abort", force: true, look: "danger", effect: "All traffic goes back, ready or not." },
  Restart: { verb: "restart", effect: "Its pods are replaced, a few at a time." },
};

const element = (id) => document.getElementById(id);
let asked = null;

export function buttons({ actions, namespace, name, currentRevision, stage, wantedWeight }) {
  const releasing = actions.includes("pause");
  const offered = ({ verb, full, force }) => {
    if (force) return actions.includes("abort") && !releasing && wantedWeight > 0;
    if (full || verb === "abort") return releasing;
    return actions.includes(verb) && !(verb === "restart" && releasing);
  };
  const shown = { "data-rollout": `${namespace}/${name}`, "data-revision": currentRevision, "data-stage": stage };
  return Object.entries(ACTIONS)
    .filter(([, action]) => offered(action))
    .map(([label, { look }]) => html(`button.${look ?? "plain"}`, { "data-action": label }, shown, label));
}

function ask(event) {
  if (!event.target.dataset.action) return;
  asked = { ...event.target.dataset };
  element("question").textContent = `${asked.action}: ${asked.rollout}`;
  element("consequence").textContent = `Revision ${asked.revision}. ${ACTIONS[asked.action].effect}`;
  element("proceed").textContent = asked.action;
  announce(element("refusal"), null);
  element("confirm").showModal();
}

async function proceed(event) {
  event.preventDefault();
  const { verb, full, force } = ACTIONS[asked.action];
  element("proceed").disabled = true;
  try {
    const reply = await fetch(`api/rollouts/${asked.rollout}/commands`, {
      method: "POST",
      headers: { Authorization: `Bearer ${element("token").value.trim()}`, "Content-Type": "application/json" },
      body: JSON.stringify({ verb, full, force, revision: asked.revision, stage: Number(asked.stage) }),
    });
    if (!reply.ok) throw new Error(await reply.text());
    element("confirm").close();
  } catch (error) {
    announce(element("refusal"), error.message);
  } finally {
    element("proceed").disabled = false;
  }
}

element("page").addEventListener("click", ask);
element("confirm").addEventListener("submit", proceed);
element("cancel").addEventListener("click", () => element("confirm").close());
