// The server's time. Leases run on it, and this machine's clock may be minutes out.

import { useSyncExternalStore } from "react";

// An answer takes a while to arrive, so following every small difference would make countdowns jump.
const NOISE_MS = 2000;

let offset = 0;
let now = Date.now();
const listeners = new Set<() => void>();

function tick(): void {
  now = Date.now() + offset;
  listeners.forEach((listener) => listener());
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function setServerTime(time: number): void {
  if (Math.abs(time - Date.now() - offset) > NOISE_MS) {
    offset = time - Date.now();
    tick();
  }
}

/** Follows the clock, and renders again only when what `derive` makes of the time changes. */
export function useClock<T extends string | number | boolean>(derive: (now: number) => T): T {
  return useSyncExternalStore(subscribe, () => derive(now));
}

setInterval(tick, 500);
