// The side of a task's page.

import type { ReactNode } from "react";
import { Link } from "wouter";
import type { DetailsFragment } from "#api";
import { Bar, Member, Time } from "../ui/Marks";
import { count, dollars, words } from "../ui/wording";
import { PriorityMark } from "./Signals";

// Where the server raises its own warning.
const BUDGET_WARNING = 0.8;

function Fact({ name, children }: { name: string; children: ReactNode }) {
  if (!children) return null;
  return (
    <>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </>
  );
}

export function Facts({ task }: { task: DetailsFragment }) {
  const labels = task.labels.map((label) => (
    <Link key={label} href={`/?${new URLSearchParams({ label })}`}>
      {label}
    </Link>
  ));
  return (
    <dl className="panel facts">
      <Fact name="Priority">
        <PriorityMark task={task} />
      </Fact>
      <Fact name="Requester">
        <Member agent={task.requester} />
      </Fact>
      <Fact name="Assignee">{task.assignedAgent && <Member agent={task.assignedAgent} />}</Fact>
      <Fact name="Team">{task.team?.name}</Fact>
      <Fact name="Due">
        {task.dueAt && new Date(task.dueAt).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}
      </Fact>
      <Fact name="Labels">{labels.length > 0 && labels}</Fact>
      {task.links.map(({ record }) => (
        <Fact key={record.id} name={words(record.type)}>
          <Link href={`/records/${record.id}`}>{record.name}</Link>
        </Fact>
      ))}
      <Fact name="Review">{task.review !== "NONE" && (task.review === "HUMAN" ? "By a person" : "By anyone else")}</Fact>
      <Fact name="Resources">{task.resources.join(", ")}</Fact>
      <Fact name="Intent">{task.intent}</Fact>
      <Fact name="Payload">{task.payloadRef && <code>{task.payloadRef}</code>}</Fact>
      {Object.entries(task.customFields as Record<string, unknown>).map(([key, value]) => (
        <Fact key={key} name={key}>
          {[value].flat().join(", ")}
        </Fact>
      ))}
      <Fact name="Updated">
        <Time at={task.updatedAt} />
      </Fact>
    </dl>
  );
}

function Spending({ spent, budget, say, unit = "" }: SpendingProps) {
  if (budget === null)
    return (
      <p>
        <strong>{say(spent)}</strong> {unit}
      </p>
    );
  const fraction = spent >= Number(budget) ? 1 : spent / Number(budget);
  return (
    <div className="spending">
      <p>
        <strong>{say(spent)}</strong> of {say(Number(budget))} {unit}
      </p>
      <Bar fraction={fraction} tone={fraction === 1 ? "red" : fraction >= BUDGET_WARNING ? "amber" : "green"} />
    </div>
  );
}

interface SpendingProps {
  spent: number;
  budget: string | number | null;
  say(amount: number): string;
  unit?: string;
}

export function Cost({ task }: { task: DetailsFragment }) {
  return (
    <section className="panel" aria-label="Cost">
      <h2>{task.subtasks.totalCount > 0 ? "Cost, with subtasks" : "Cost"}</h2>
      <Spending spent={Number(task.usage.costUsd)} budget={task.budgetUsd} say={dollars} />
      <Spending spent={task.usage.tokens} budget={task.budgetTokens} say={count} unit="tokens" />
    </section>
  );
}
