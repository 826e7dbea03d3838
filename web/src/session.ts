// The signed-in token. It is kept in sessionStorage, so it survives a reload but not the browser tab.

import { useSyncExternalStore } from "react";

const STORAGE_KEY = "claimboard:token";

export interface Session {
  token: string | null;
  /** The server refused the token that was last used. */
  refused: boolean;
}

let session: Session = { token: sessionStorage.getItem(STORAGE_KEY), refused: false };
const listeners = new Set<() => void>();

function change(next: Session): void {
  session = next;
  if (next.token) sessionStorage.setItem(STORAGE_KEY, next.token);
  else sessionStorage.removeItem(STORAGE_KEY);
  listeners.forEach((listener) => listener());
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function signIn(token: string): void {
  // Anything but visible ASCII is no token, and would make building the header throw.
  change(/^[!-~]+$/.test(token) ? { token, refused: false } : { token: null, refused: true });
}

export function signOut({ refused = false } = {}): void {
  change({ token: null, refused });
}

export function useSession(): Session {
  return useSyncExternalStore(subscribe, () => session);
}

function signInFromLink(): void {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  history.replaceState(null, "", location.pathname + location.search);
  signIn(token);
}

signInFromLink();
// A link pasted over this page's address changes only the fragment, so the page does not load again.
addEventListener("hashchange", signInFromLink);
