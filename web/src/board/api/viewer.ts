// Who is signed in. The server decides what they may do; this only keeps useless controls off the screen.

import { createContext, use, useEffect, useState } from "react";
import { type Client, useClient } from "urql";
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

async function agentsAfter(client: Client, after: string): Promise<MemberFragment[]> {
  const { data } = await client.query(WorkersDocument, { after }, { requestPolicy: "network-only" });
  if (!data) return [];
  const { nodes, pageInfo } = data.workspace.agents;
  return pageInfo.hasNextPage ? [...nodes, ...(await agentsAfter(client, pageInfo.endCursor!))] : nodes;
}

/** The agents who can hold a task. */
export function useWorkers(): MemberFragment[] {
  const client = useClient();
  const first = useRead(WorkersDocument, {}, !useViewer().seesWorkspace).data?.workspace.agents;
  const after = first?.pageInfo.hasNextPage ? first.pageInfo.endCursor : null;
  const [rest, setRest] = useState<{ after: string; agents: MemberFragment[] }>();
  // Later pages are read again when an agent joins or leaves, and not on every event.
  useEffect(() => {
    let wanted = true;
    if (after) void agentsAfter(client, after).then((agents) => wanted && setRest({ after, agents }));
    return () => void (wanted = false);
  }, [client, after, first?.totalCount]);
  return [...(first?.nodes ?? []), ...(rest && rest.after === after ? rest.agents : [])].filter(canWork);
}
