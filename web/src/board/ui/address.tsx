// View state that lives in the URL, so that a reload, a link and the Back button all keep it.

import { useEffect, useEffectEvent, useState } from "react";
import { useSearchParams } from "wouter";

const TYPING_PAUSE_MS = 200;

/** An absent parameter reads as "". Changing any but `after` returns to the first page. */
export function useParameter(name: string): [string, (value: string, options?: { replace: boolean }) => void] {
  const [parameters, setParameters] = useSearchParams();
  function set(value: string, options?: { replace: boolean }) {
    const next = new URLSearchParams(location.search);
    next.delete("after");
    if (value) next.set(name, value);
    else next.delete(name);
    setParameters(next, options);
  }
  return [parameters.get(name) ?? "", set];
}

export function SearchBox({ name, label, shortcut }: { name: string; label: string; shortcut?: string }) {
  const [value, set] = useParameter(name);
  const [typed, setTyped] = useState<string | null>(null);
  const commit = useEffectEvent((text: string) => {
    set(text, { replace: true });
    setTyped(null);
  });
  useEffect(() => {
    if (typed === null) return;
    const timer = setTimeout(() => commit(typed), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      type="search"
      name={name}
      aria-label={label}
      aria-keyshortcuts={shortcut}
      placeholder={label}
      value={typed ?? value}
      onChange={(event) => setTyped(event.target.value)}
    />
  );
}

export function Pager({ pageInfo }: { pageInfo: { hasNextPage: boolean; endCursor: string | null } }) {
  const [after, setAfter] = useParameter("after");
  return (
    <div className="actions">
      {after && <button onClick={() => setAfter("")}>First page</button>}
      {pageInfo.hasNextPage && <button onClick={() => setAfter(pageInfo.endCursor!)}>Next page</button>}
    </div>
  );
}
