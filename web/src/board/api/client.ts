import { cacheExchange } from "@urql/exchange-graphcache";
import { Client, fetchExchange } from "urql";
import { possibleTypes } from "#api";
import { HTTP_URL } from "../../endpoint";
import { createRefetching } from "./refetching";
import { keepHigherRevision } from "./revisions";
import { fetchWithRetries } from "./transport";

export interface Connection {
  client: Client;
  authorization: string;
  /** Has everything on screen read again, soon. */
  refetch(): void;
}

export function connect(token: string): Connection {
  const authorization = `Bearer ${token}`;
  const refetching = createRefetching();
  const client = new Client({
    url: HTTP_URL,
    exchanges: [cacheExchange({ possibleTypes }), keepHigherRevision(), refetching.exchange, fetchExchange],
    requestPolicy: "cache-and-network",
    preferGetMethod: false,
    fetch: fetchWithRetries,
    fetchOptions: { headers: { authorization } },
  });
  return { client, authorization, refetch: refetching.refetch };
}
