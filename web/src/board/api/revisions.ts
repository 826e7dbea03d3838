import { type Exchange, mapExchange } from "urql";

// Far more than a screen holds, and a bound for a board that stays open for months.
const REMEMBERED = 10_000;

// These can hold anything, including what looks like a task at a high revision.
const USERS_JSON = new Set(["checkpoint", "customFields", "data", "input"]);

/**
 * A replayed write answers with the task as it was then. Placed below the cache, this cuts such a snapshot down to its
 * id, which leaves the cache nothing to overwrite. Queries pass whole: they read the present, and the cache orders them.
 */
export function keepHigherRevision(): Exchange {
  const highest = new Map<string, number>();

  function withoutOldSnapshots(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(withoutOldSnapshots);
    if (typeof value !== "object" || value === null) return value;
    const { __typename, id, revision } = value as Record<string, unknown>;
    if (__typename && typeof id === "string" && typeof revision === "number") {
      if (revision < (highest.get(id) ?? 0)) return { __typename, id };
      highest.delete(id);
      highest.set(id, revision);
      if (highest.size > REMEMBERED) highest.delete(highest.keys().next().value!);
    }
    const fields = Object.entries(value);
    return Object.fromEntries(fields.map(([name, v]) => [name, USERS_JSON.has(name) ? v : withoutOldSnapshots(v)]));
  }

  return mapExchange({
    onResult(result) {
      const data = withoutOldSnapshots(result.data);
      return result.operation.kind === "query" ? result : { ...result, data };
    },
  });
}
