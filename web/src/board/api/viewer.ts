// Who is signed in. The server decides what they may do; this only keeps useless controls off the screen.

import { createContext, use } from "react";
import { type MemberFragment, WorkersDocument } from "#api";
import { useRead } from "./requests";

export const Viewer = createContext<MemberFragment | null>(null);

const canWork = ({ role }: MemberFragment) => role === "ADMIN" || role === "CONTRIBUTOR";

export function abilitiesOf(viewer: MemberFragment) {
  return {
    id: viewer.id,
    writes: viewer.role !== "READER",
    plans: canWork(viewer),
    decides: canWork(viewer) && viewer.kind === "HUMAN",
    revokes: viewer.role === "ADMIN" || (viewer.role !== "READER" && viewer.kind === "HUMAN"),
    administers: viewer.role === "ADMIN",
    seesWorkspace: viewer.role !== "REQUESTER",
  };
}

export const useViewer = () => abilitiesOf(use(Viewer)!);

/** The agents who can hold a task. */
export function useWorkers(): MemberFragment[] {
  const { data } = useRead(WorkersDocument, {}, !useViewer().seesWorkspace);
  return data?.workspace.agents.nodes.filter(canWork) ?? [];
}
