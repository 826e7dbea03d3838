// Prints the results of graphql-http's server audits as JSON.
import { createRequire } from "node:module";

const { auditServer } = createRequire(new URL("../../web/", import.meta.url))("graphql-http");
const [url, token] = process.argv.slice(2);

const fetchFn = (input, init = {}) =>
  fetch(input, { ...init, headers: { ...init.headers, authorization: `Bearer ${token}` } });
const results = await auditServer({ url, fetchFn });
console.log(JSON.stringify(results.map(({ name, status, reason }) => ({ name, status, reason }))));
