import type { Priority, SettableStatus, TaskStatus } from "#api";

export const PRIORITIES: Priority[] = ["EMERGENCY", "CRITICAL", "HIGH", "NORMAL", "LOW"];
export const SETTABLE_STATUSES: SettableStatus[] = ["OPEN", "BLOCKED", "CANCELLED"];

export function isOutstanding({ status }: { status: TaskStatus }): boolean {
  return status === "OPEN" || status === "IN_PROGRESS" || status === "BLOCKED" || status === "AWAITING_APPROVAL";
}

export const pathOf = (task: { number: number }) => `/tasks/${task.number}`;
