// The page of one Rollout.

import { goBackButton, rolloutButtons } from "./actions.js";
import { metricChart, weightChart } from "./charts.js";
import { html } from "./dom.js";
import { badge, card, clock, commitId, dated, percent, table, tone } from "./parts.js";

const MOST_PODS = 60;
const MOST_VALUES = 3;
const STRATEGIES = { canary: "canary", blueGreen: "blue-green" };
const PROOFS = {
  served: "Requests were seen to split this way",
  programmed: "The router holds this split",
  accepted: "The router's controller has acknowledged this split",
  endpoints: "The Services list exactly these pods",
  unconfirmed: "Nothing was asked to confirm this split",
};

export function rolloutPage(rollout) {
  return [
    heading(rollout),
    html(
      `section.standing.${tone(rollout.phase)}`,
      html("p", { id: "message" }, rollout.message),
      rollout.notices.map((notice) => html("p.small", `${notice.title}: ${notice.message}`)),
    ),
    ...rollout.sourceNotices.map((notice) => html("p.standing.held", notice)),
    rollback(rollout),
    html(
      "div.columns",
      html("div.stack", traffic(rollout), revisions(rollout), analyses(rollout)),
      html("div.stack", steps(rollout), journal(rollout)),
    ),
  ];
}

function heading(rollout) {
  const about = [rollout.namespace, STRATEGIES[rollout.strategy] ?? rollout.kind, `source ${rollout.source}`];
  const commit = rollout.revisionCommit;
  const author = commit.author && `by ${commit.author}`;
  return html(
    "div.heading",
    html(
      "div",
      html("div.quiet.small", about.join(" · ")),
      html("h1", rollout.name, badge(rollout.phase)),
      html("p", { id: "commit" }, commitId(commit.id), ` ${commit.subject} `, html("span.quiet", author)),
    ),
    html("div.buttons", rolloutButtons(rollout)),
  );
}

/** What was rolled back, where and why. */
function rollback({ releases: [last], steps, analyses }) {
  if (last?.outcome !== "Aborted") return null;
  const step = steps.find((each) => each.state === "failed");
  const failing = analyses
    .filter((run) => run.current && hasFailed(run))
    .flatMap((run) => run.metrics.filter((each) => hasFailed(each) && !each.dryRun));
  const { id, subject, author } = last.commit ?? {};
  const facts = [
    ["Version", last.images.join(", ")],
    id && ["Commit", [commitId(id), ` ${subject} `, html("span.quiet", author && `by ${author}`)]],
    step && ["Step", `${step.index}: ${step.title}`],
    ["Cause", last.message],
    ...failing.map((metric) => [metric.name, values(metric)]),
  ];
  return card("Rolled back", null, html("dl", facts.filter(Boolean).map(([name, value]) => [html("dt.quiet", name), html("dd", value)])));
}

const hasFailed = ({ phase }) => ["Failed", "Error", "Inconclusive"].includes(phase);

function values({ measurements }) {
  const line = ({ at, phase, value, message }) =>
    html(`div.small.${tone(phase)}`, `${clock(at)} ${value} `, value && message ? `(${message})` : message);
  return measurements.slice(-MOST_VALUES).map(line);
}

function traffic(rollout) {
  const { pending, proof } = rollout.traffic;
  const key = (kind, weight) => html(`span.key.${kind}`, html("strong", percent(weight, rollout.totalWeight)), ` ${kind}`);
  return card(
    rollout.currentRevision ? `Traffic to revision ${rollout.currentRevision}` : "Traffic",
    html("span.keys", key("wanted", rollout.wantedWeight), key("confirmed", rollout.confirmedWeight)),
    weightChart(rollout),
    html("p.quiet.small", pending ? "The last split is not confirmed yet." : proof && `Proof: ${proof}. ${PROOFS[proof]}.`),
  );
}

function steps({ steps }) {
  const item = (step) =>
    html(`li.${step.state}`, step.state === "current" && { "aria-current": "step" }, step.title);
  return steps.length > 0 && card("Steps", null, html("ol.steps", steps.map(item)));
}

function revisions(rollout) {
  const pod = ({ name, state }) => html(`span.pod.${tone(state)}`, { title: `${name}: ${state}` });
  const troubles = (pods) => [...new Set(pods.map((each) => each.state).filter((state) => state !== "Ready"))];
  const row = (each) => [
    html("span.whole", each.number ? `#${each.number} ` : "", html("code", each.revision)),
    badge(each.role),
    each.images.map((image) => html("div.image", image)),
    [
      html("span.pods", each.pods.slice(0, MOST_PODS).map(pod)),
      html("span.quiet.small", [`${each.ready} of ${each.size} ready`, ...troubles(each.pods)].join(", ")),
      each.drainsAt && html("div.quiet.small", `Drains at ${clock(each.drainsAt)} UTC`),
      html("div.buttons", goBackButton(rollout, each)),
    ],
  ];
  return card("Revisions", null, table(["Revision", "Role", "Image", "Pods"], rollout.revisions.map(row)));
}

function analyses({ analyses }) {
  const metric = (each, run) => {
    const marks = [each.dryRun && badge("dry run"), each.phase !== run.phase && badge(each.phase)];
    return html(
      "figure",
      html("figcaption", html("span", each.name), marks),
      metricChart(each),
      values(each),
      html("p.quiet.small", each.message || (each.measurements.length ? "" : "Not measured yet")),
    );
  };
  // The last failure stays in view after a retry.
  const failure = analyses.find(hasFailed);
  return analyses
    .filter((run) => run.current || run === failure)
    .map((run) => {
      const metrics = run.metrics.map((each) => metric(each, run));
      return card(`${run.current ? "Analysis" : "Earlier analysis"}: ${run.name}`, badge(run.phase), html("div.metrics", metrics));
    });
}

function journal({ journal }) {
  const item = (entry) =>
    html(`li.${tone(entry.type)}`, html("time.quiet", dated(entry.at)), html("span", entry.message));
  return card("Journal", null, html("ol.journal", { tabindex: 0, "aria-label": "Journal" }, journal.toReversed().map(item)));
}
