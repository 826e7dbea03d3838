import type { ReactNode } from "react";
import { Link, useSearchParams } from "wouter";
import type { TaskFilter, TaskOrder } from "#api";
import { useWorkers } from "../api/viewer";
import { PRIORITIES } from "../tasks/vocabulary";
import { SearchBox, useParameter } from "../ui/address";
import { Options } from "../ui/Forms";
import { words } from "../ui/wording";

const CONDITIONS: Record<string, TaskFilter> = {
  ready_to_claim: { claimable: true },
  interrupted: { claimExpired: true },
  overdue: { overdue: true },
  out_of_attempts: { attemptsExhausted: true },
  with_archived: { includeArchived: true },
};

const ORDERS: Record<string, TaskOrder> = {
  priority: { sort: "PRIORITY", direction: "DESC" },
  due_soonest: { sort: "DUE_AT", direction: "ASC" },
  newest: { sort: "CREATED_AT", direction: "DESC" },
  title: { sort: "TITLE", direction: "ASC" },
};
const RECENTLY_UPDATED: TaskOrder = { sort: "UPDATED_AT", direction: "DESC" };

const AGENT_FIELDS = { held: "claimOwnerId", assigned: "assignedAgentId" } as const;

/** What the URL asks for. Values that mean nothing are ignored. */
export function useSelection(): { filter: TaskFilter; order: TaskOrder; filtered: boolean } {
  const [parameters] = useSearchParams();
  const given = (name: string) => parameters.get(name)?.trim() ?? "";
  const priority = PRIORITIES.find((each) => each === given("priority"));
  const [relation, agentId] = given("agent").split(":");
  const filter: TaskFilter = {
    ...(given("q") && { query: given("q") }),
    ...(given("label") && { labels: [given("label")] }),
    ...(priority && { priority: [priority] }),
    ...((relation === "held" || relation === "assigned") && { [AGENT_FIELDS[relation]]: agentId }),
    ...CONDITIONS[given("show")],
  };
  const order = { ...RECENTLY_UPDATED, ...ORDERS[given("sort")], emergencyFirst: true };
  return { filter, order, filtered: Object.keys(filter).length > 0 };
}

function Choice({ name, label, unset, children }: { name: string; label: string; unset: string; children: ReactNode }) {
  const [value, set] = useParameter(name);
  return (
    <select aria-label={label} data-chosen={!!value} value={value} onChange={(event) => set(event.target.value)}>
      <option value="">{unset}</option>
      {children}
    </select>
  );
}

export function Filters() {
  const workers = useWorkers();
  const { filtered } = useSelection();
  return (
    <search className="filters">
      <SearchBox name="q" label="Search by title or number" shortcut="/" />
      <div>
        <Choice name="show" label="Condition" unset="All tasks">
          <Options values={Object.keys(CONDITIONS)} />
        </Choice>
        <Choice name="priority" label="Priority" unset="Any priority">
          <Options values={PRIORITIES} />
        </Choice>
        <Choice name="agent" label="Agent" unset="Any agent">
          {Object.keys(AGENT_FIELDS).map((relation) => (
            <optgroup key={relation} label={words(relation)}>
              {workers.map(({ id, name }) => (
                <option key={id} value={`${relation}:${id}`}>
                  {relation === "held" ? "Held by" : "Assigned to"} {name}
                </option>
              ))}
            </optgroup>
          ))}
        </Choice>
        <SearchBox name="label" label="Label" />
        <Choice name="sort" label="Sort" unset="Sort: recently updated">
          {Object.keys(ORDERS).map((name) => (
            <option key={name} value={name}>
              Sort: {words(name).toLowerCase()}
            </option>
          ))}
        </Choice>
        {filtered && <Link href="/">Clear</Link>}
      </div>
    </search>
  );
}
