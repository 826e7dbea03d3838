// A task as the text of a form's fields, and back.

import type { EditableFragment, Priority, SettableStatus, TaskChanges } from "#api";

const list = (text: string, separator: RegExp) =>
  [...new Set(text.split(separator).map((item) => item.trim()))].filter(Boolean);

const PARSERS = {
  title: (text: string) => text,
  description: (text: string) => text || null,
  status: (text: string) => text as SettableStatus,
  priority: (text: string) => text as Priority,
  labels: (text: string) => list(text, /,/),
  dueAt: (text: string) => (text ? new Date(text).toISOString() : null),
  assignedAgentId: (text: string) => text || null,
  budgetUsd: (text: string) => text || null,
  parentId: (text: string) => text.trim() || null,
  blockedByIds: (text: string) => list(text, /[,\s]/),
} satisfies { [Name in keyof TaskChanges]: (text: string) => TaskChanges[Name] };

export type Draft = Record<keyof typeof PARSERS, string>;

function localTime(time: string): string {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function draftOf(task?: EditableFragment): Draft {
  return {
    title: task?.title ?? "",
    description: task?.description ?? "",
    status: task?.status ?? "OPEN",
    priority: task?.priority ?? "NORMAL",
    labels: task?.labels.join(", ") ?? "",
    dueAt: task?.dueAt ? localTime(task.dueAt) : "",
    assignedAgentId: task?.assignedAgent?.id ?? "",
    budgetUsd: task?.budgetUsd ?? "",
    parentId: task?.parent ? `#${task.parent.number}` : "",
    blockedByIds: task?.blockedBy.nodes.map(({ number }) => `#${number}`).join(", ") ?? "",
  };
}

export function changesOf(edits: Partial<Draft>): Omit<TaskChanges, "customFields"> {
  return Object.fromEntries(Object.entries(edits).map(([name, text]) => [name, PARSERS[name as keyof Draft](text)]));
}
