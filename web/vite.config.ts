import { readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vite";

// aiohttp sends `name.gz` in place of `name` to a browser that accepts it.
const precompress: Plugin = {
  name: "precompress",
  writeBundle({ dir }, bundle) {
    for (const name of Object.keys(bundle).filter((name) => /\.(js|css)$/.test(name))) {
      writeFileSync(`${dir}/${name}.gz`, gzipSync(readFileSync(`${dir}/${name}`)));
    }
  },
};

export default defineConfig({
  plugins: [precompress],
  build: {
    outDir: "../server/static",
    emptyOutDir: true,
    license: { fileName: "third-party-licenses.md" },
    reportCompressedSize: false,
    // The board's Content-Security-Policy allows no data: URLs.
    assetsInlineLimit: 0,
    // GraphiQL's editor alone is about 4 MB.
    chunkSizeWarningLimit: 5000,
    rolldownOptions: {
      input: { board: "index.html", graphiql: "graphiql.html" },
      // Libraries mark modules "use client", which means nothing without server rendering.
      checks: { moduleLevelDirective: false },
    },
  },
  worker: { format: "es" },
});
