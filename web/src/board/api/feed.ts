// Events only say that something changed. What a filtered, sorted column now holds is for the server to work out.

import { createClient } from "graphql-ws";
import { useEffect, useState } from "react";
import { stringifyDocument } from "urql";
import { EventsDocument, type EventsSubscription, PresentDocument } from "#api";
import { SOCKET_URL } from "../../endpoint";
import type { Connection } from "./client";
import { forgetProgress, noteProgress } from "./progress";
import { pause } from "./transport";

const PING_MS = 15_000;
const BACKOFF = { firstMs: 500, mostMs: 10_000 };

export type FeedState = "Connecting" | "Live" | "Reconnecting";

async function follow(
  { client, authorization, refetch }: Connection,
  firstCursor: string,
  report: (state: FeedState) => void,
  stopped: AbortSignal,
): Promise<void> {
  let failures = 0;
  let unanswered: ReturnType<typeof setTimeout> | undefined;
  const socket = createClient({
    url: SOCKET_URL,
    connectionParams: { authorization },
    // Its own retries would resubscribe from the first cursor.
    retryAttempts: 0,
    keepAlive: PING_MS,
    on: {
      connected() {
        failures = 0;
        report("Live");
      },
      // After a laptop sleeps, a socket can look open and be dead.
      ping: (received) => received || (unanswered = setTimeout(socket.terminate, PING_MS)),
      pong: (received) => received && clearTimeout(unanswered),
      closed: () => clearTimeout(unanswered),
    },
  });
  stopped.addEventListener("abort", () => void Promise.resolve(socket.dispose()).catch(() => {}));

  function onEvent({ data }: { data?: EventsSubscription | null }) {
    const claim = data?.events.task?.claim;
    if (claim) noteProgress(claim);
    if (data?.events.type !== "ATTEMPT_REPORTED") refetch();
  }

  const untilDropped = (after: string) =>
    new Promise<unknown>((dropped) => {
      const request = { query: stringifyDocument(EventsDocument), variables: { after } };
      socket.subscribe<EventsSubscription>(request, { next: onEvent, error: dropped, complete: () => dropped(null) });
    });

  await untilDropped(firstCursor);
  while (!stopped.aborted) {
    report("Reconnecting");
    await pause(Math.min(BACKOFF.mostMs, BACKOFF.firstMs * 2 ** failures++) * (0.5 + Math.random() / 2));
    // Starting again from the present costs one read, however long the gap. A revoked token is found out here too.
    const present = stopped.aborted ? null : await client.query(PresentDocument, {}, { requestPolicy: "network-only" });
    if (present?.data && !stopped.aborted) {
      forgetProgress();
      refetch();
      await untilDropped(present.data.workspace.eventCursor);
    }
  }
}

/** Keeps the screen current. `cursor` must have been read before anything that is on it. */
export function useFeed(connection: Connection, cursor: string): FeedState {
  const [firstCursor] = useState(cursor);
  const [state, setState] = useState<FeedState>("Connecting");
  useEffect(() => {
    const stop = new AbortController();
    void follow(connection, firstCursor, setState, stop.signal);
    return () => stop.abort();
  }, [connection, firstCursor]);
  return state;
}
