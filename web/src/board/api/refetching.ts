// Reads the queries on screen again when something has changed. However fast changes come, each query has one request
// in flight and then rests, the longer the slower it was. A hidden tab reads nothing until it is shown.

import { type Exchange, makeOperation, mapExchange } from "urql";
import { isTransient } from "./transport";

const REST = { leastMs: 500, mostMs: 5000, timesDuration: 4 };

interface Watch {
  read(): void;
  /** Something changed after the last request was sent. */
  stale: boolean;
  /** When the request in flight was sent. */
  sentAt?: number;
  resting?: ReturnType<typeof setTimeout>;
}

function readIfDue(watch: Watch): void {
  if (watch.stale && watch.sentAt === undefined && !watch.resting && !document.hidden) watch.read();
}

function endRest(watch: Watch): void {
  clearTimeout(watch.resting);
  watch.resting = undefined;
}

function rest(watch: Watch): void {
  const duration = performance.now() - (watch.sentAt ?? 0);
  watch.sentAt = undefined;
  watch.resting = setTimeout(
    () => {
      endRest(watch);
      readIfDue(watch);
    },
    Math.min(REST.mostMs, Math.max(REST.leastMs, duration * REST.timesDuration)),
  );
}

export function createRefetching(): { exchange: Exchange; refetch(): void } {
  const watches = new Map<number, Watch>();
  document.addEventListener("visibilitychange", () => watches.forEach(readIfDue));

  function refetch(): void {
    for (const watch of watches.values()) {
      watch.stale = true;
      readIfDue(watch);
    }
  }

  const exchange: Exchange = (input) =>
    mapExchange({
      onOperation(operation) {
        const earlier = watches.get(operation.key);
        if (earlier) endRest(earlier);
        if (operation.kind === "teardown") watches.delete(operation.key);
        if (operation.kind !== "query") return;
        const again = makeOperation("query", operation, { ...operation.context, requestPolicy: "network-only" });
        const read = () => input.client.reexecuteOperation(again);
        watches.set(operation.key, { read, stale: false, sentAt: performance.now() });
      },
      onResult({ operation, error }) {
        const watch = watches.get(operation.key);
        if (operation.kind === "mutation") {
          // People expect to see their own change at once. But first the cache re-runs the same queries, which would
          // take the place of these reads in the client's queue.
          setTimeout(() => {
            watches.forEach(endRest);
            refetch();
          });
        } else if (watch) {
          watch.stale ||= !!error && isTransient(error.response);
          rest(watch);
        }
      },
    })(input);

  return { exchange, refetch };
}
