import type { ApprovalKind, Priority, SettableStatus, TaskStatus } from "#api";

export const PRIORITIES: Priority[] = ["EMERGENCY", "CRITICAL", "HIGH", "NORMAL", "LOW"];
export const SETTABLE_STATUSES: SettableStatus[] = ["OPEN", "BLOCKED", "CANCELLED"];

export const ASKED: Record<ApprovalKind, string> = {
  PERMISSION: "asked for approval",
  QUESTION: "asked a question",
  REVIEW: "submitted work for review",
};

export function isOutstanding({ status }: { status: TaskStatus }): boolean {
  return status === "OPEN" || status === "IN_PROGRESS" || status === "BLOCKED" || status === "AWAITING_APPROVAL";
}

export const pathOf = (task: { number: number }) => `/tasks/${task.number}`;
