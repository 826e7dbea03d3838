// Checks the board's operations against the server's schema, and writes their types to `generated/api.ts`.

import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { codegen } from "@graphql-codegen/core";
import * as documentNodes from "@graphql-codegen/typed-document-node";
import * as operations from "@graphql-codegen/typescript-operations";
import { buildASTSchema, isAbstractType, parse } from "graphql";

const read = (path) => parse(readFileSync(path, "utf8"));

const sdl = read("../schema/schema.graphql");
const schema = buildASTSchema(sdl);
const documents = readdirSync("src/board", { recursive: true })
  .filter((name) => name.endsWith(".graphql"))
  .map((name) => ({ location: name, document: read(`src/board/${name}`) }));

const types = await codegen({
  filename: "api.ts",
  schema: sdl,
  schemaAst: schema,
  documents,
  plugins: [{ operations: {} }, { documentNodes: {} }],
  pluginMap: { operations, documentNodes },
  config: {
    scalars: { BigInt: "number", Date: "string", DateTime: "string", Decimal: "string", JSON: "unknown" },
    strictScalars: true,
    useTypeImports: true,
    documentNodeImport: "urql#TypedDocumentNode",
  },
});

// The cache needs these to tell which fragments apply.
const possibleTypes = Object.values(schema.getTypeMap())
  .filter(isAbstractType)
  .map((type) => [type.name, schema.getPossibleTypes(type).map(String)]);

mkdirSync("generated", { recursive: true });
writeFileSync(
  "generated/api.ts",
  `${types}\nexport const possibleTypes = ${JSON.stringify(Object.fromEntries(possibleTypes))};\n`,
);
