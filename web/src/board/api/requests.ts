// How views read and write.

import { useRef, useState } from "react";
import { type AnyVariables, type CombinedError, type TypedDocumentNode, useClient, useQuery } from "urql";
import { newIdempotencyKey } from "../../endpoint";

export interface Reading<Data> {
  data?: Data;
  failure?: string;
  retry(): void;
}

function explain(error: CombinedError): string {
  return error.graphQLErrors[0]?.message ?? "The server cannot be reached. Check that it is running.";
}

/** A failed read keeps the last answer, so that an outage takes away neither the page nor a half-written form. */
export function useRead<Data, Variables extends AnyVariables>(
  query: TypedDocumentNode<Data, Variables>,
  variables: NoInfer<Variables>,
  pause = false,
): Reading<Data> {
  const [{ data, error }, read] = useQuery<Data>({ query: query as TypedDocumentNode<Data>, variables, pause });
  const [last, setLast] = useState(data);
  if (data && data !== last) setLast(data);
  return { data: data ?? last, failure: error && explain(error), retry: () => read({ requestPolicy: "network-only" }) };
}

interface Refusal {
  message: string;
  problems?: { field: string; message: string }[];
}

export class Refused extends Error {
  constructor(readonly refusal: Refusal) {
    super(refusal.message);
  }
}

type Outcome<Result> = Exclude<Result, Refusal>;

/** Gives a function that returns the payload or throws `Refused`. `onRefusal` may put a refusal in its own words. */
export function useWrite<Result extends object, Input extends { idempotencyKey: string }>(
  mutation: TypedDocumentNode<{ result: Result }, { input: Input }>,
  onRefusal?: (refusal: Result) => Refusal | undefined,
): (input: Omit<Input, "idempotencyKey">) => Promise<Outcome<Result>> {
  const client = useClient();
  // A write that got no answer may have happened, so submitting it again must use the same key.
  const unanswered = useRef(new Map<string, string>());
  return async (input) => {
    const sameWrite = JSON.stringify(input);
    const idempotencyKey = unanswered.current.get(sameWrite) ?? newIdempotencyKey();
    unanswered.current.set(sameWrite, idempotencyKey);
    const { data, error } = await client.mutation(mutation, { input: { ...input, idempotencyKey } as Input });
    if (!data) throw new Refused({ message: explain(error!) });
    unanswered.current.delete(sameWrite);
    if ("message" in data.result) throw new Refused(onRefusal?.(data.result) ?? (data.result as Refusal));
    return data.result as Outcome<Result>;
  };
}
