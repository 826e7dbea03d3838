// The inbox's rows keep their places while it is open, so that no request slides under the pointer.

import { useState } from "react";
import type { AskingFragment, InboxQuery, RequestFragment } from "#api";

type Tasks = InboxQuery["tasks"]["nodes"];

export interface Row {
  task: AskingFragment;
  approval: RequestFragment;
  /** It has left the server's list, and is shown as it last was. */
  gone: boolean;
}

const isEmergency = ({ task }: Row) => Number(task.priority === "EMERGENCY");

/** New requests go last. Only an emergency is worth moving the others for. */
function merge(rows: Row[], tasks: Tasks): Row[] {
  const merged = new Map(rows.map((row) => [row.approval.id, { ...row, gone: true }]));
  for (const task of tasks) {
    const [approval] = task.latest.nodes;
    if (approval && task.status === "AWAITING_APPROVAL") merged.set(approval.id, { task, approval, gone: false });
  }
  return [...merged.values()].sort((a, b) => isEmergency(b) - isEmergency(a));
}

/** Gives the rows, and a function that drops those that have gone. */
export function useRows(tasks: Tasks): [Row[], () => void] {
  const [shown, setShown] = useState(() => ({ tasks, rows: merge([], tasks) }));
  if (tasks !== shown.tasks) setShown({ tasks, rows: merge(shown.rows, tasks) });
  return [shown.rows, () => setShown({ tasks, rows: merge([], tasks) })];
}
