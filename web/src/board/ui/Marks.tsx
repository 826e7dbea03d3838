// Small things that stand for a value wherever it appears.

import type { ReactNode } from "react";
import type { MemberFragment, TaskStatus } from "#api";
import { useClock } from "../api/clock";
import { relative, words } from "./wording";

const ICONS = {
  alert: "M8 2.2 14.3 13.3H1.7ZM8 6.5v3M8 11.4v.1",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2ZM8 5v3l2 1.5",
  lock: "M3.5 7.5h9v6h-9ZM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
  AI: "M3 5.5h10v7.5H3ZM8 5.5v-3M6 8.7v1M10 8.7v1M1 8.5v2M15 8.5v2",
  HUMAN: "M8 2.5a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4ZM3 13.5c.5-4 9.5-4 10 0",
};

export type Tone = "grey" | "blue" | "violet" | "amber" | "green" | "red";

export const STATUS_TONES: Record<TaskStatus, Tone> = {
  OPEN: "grey",
  IN_PROGRESS: "blue",
  AWAITING_APPROVAL: "violet",
  BLOCKED: "amber",
  COMPLETED: "green",
  FAILED: "red",
  REJECTED: "red",
  CANCELLED: "grey",
};

function Icon({ name }: { name: keyof typeof ICONS }) {
  return (
    <svg className="icon" viewBox="0 0 16 16" aria-hidden>
      <path d={ICONS[name]} />
    </svg>
  );
}

export function Tag({
  tone = "grey",
  icon,
  children,
}: {
  tone?: Tone;
  icon?: keyof typeof ICONS;
  children: ReactNode;
}) {
  return (
    <span className="tag" data-tone={tone}>
      {icon && <Icon name={icon} />}
      <span>{children}</span>
    </span>
  );
}

export function Status({ status }: { status: TaskStatus }) {
  return <Tag tone={STATUS_TONES[status]}>{words(status)}</Tag>;
}

export function Member({ agent }: { agent: MemberFragment }) {
  return (
    <span className="member" title={`${agent.name} (${agent.kind === "AI" ? "AI" : "person"})`}>
      <Icon name={agent.kind} />
      <span>{agent.name}</span>
    </span>
  );
}

export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={new Date(at).toString()}>
      {useClock((now) => relative(at, now))}
    </time>
  );
}

export function Bar({ fraction, tone }: { fraction: number; tone: Tone }) {
  return (
    <div className="bar" data-tone={tone} aria-hidden>
      <div style={{ width: `${Math.min(1, fraction) * 100}%` }} />
    </div>
  );
}

export function Json({ label, value, open }: { label: string; value: unknown; open?: boolean }) {
  if (value == null) return null;
  return (
    <details open={open}>
      <summary>{label}</summary>
      <pre>{JSON.stringify(value, null, 2)}</pre>
    </details>
  );
}
