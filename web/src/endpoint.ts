// What both pages need in order to call the API.

export const HTTP_URL = "/graphql";
export const SOCKET_URL = location.origin.replace(/^http/, "ws") + HTTP_URL;

// Not crypto.randomUUID, which a page served over plain HTTP from another machine lacks.
export function newIdempotencyKey(): string {
  return `web-${crypto.getRandomValues(new BigUint64Array(1))[0]!.toString(36)}`;
}
