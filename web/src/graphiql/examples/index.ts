import Claim from "./Claim.graphql?raw";
import Complete from "./Complete.graphql?raw";
import Create from "./Create.graphql?raw";
import Find from "./Find.graphql?raw";
import History from "./History.graphql?raw";
import Renew from "./Renew.graphql?raw";

// These placeholders are replaced when a tab opens; see walkthrough.ts.
const key = "";
const taskId = "run Create first";
const claimId = "run Claim first";
const revision = 1;

function tab(query: string, variables: object) {
  return { query, variables: JSON.stringify(variables, null, 2) };
}

export const EXAMPLE_TABS = [
  tab(Create, { key, title: "Write the release notes" }),
  tab(Find, {}),
  tab(Claim, { key, taskId, revision }),
  tab(Renew, { key, taskId, revision, claimId }),
  tab(Complete, { key, taskId, revision, claimId, outcome: "Published the release notes." }),
  tab(History, { taskId }),
];

/** Told by its first line, so an example stays one when its selection is edited. */
export function isExample(query: string | null | undefined): boolean {
  return /^# Example \d of \d/.test(query ?? "");
}
