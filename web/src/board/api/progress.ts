// Reports can come hundreds of times a second. Each changes one line, so it is kept here and causes no read.

import { useSyncExternalStore } from "react";

// Far more claims than a screen holds, and a bound for a board that stays open for months.
const REMEMBERED = 10_000;

interface Report {
  id: string;
  progress: string | null;
}

const latest = new Map<string, Report>();
const listeners = new Set<() => void>();

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function noteProgress(claim: Report): void {
  latest.delete(claim.id);
  latest.set(claim.id, claim);
  if (latest.size > REMEMBERED) latest.delete(latest.keys().next().value!);
  listeners.forEach((listener) => listener());
}

/** Reports are not replayed, so after a gap in the feed only a read has the latest. */
export function forgetProgress(): void {
  latest.clear();
  listeners.forEach((listener) => listener());
}

export const useProgress = (claim: Report) =>
  useSyncExternalStore(subscribe, () => (latest.get(claim.id) ?? claim).progress);
