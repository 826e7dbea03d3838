import { defineConfig } from "vite";

export default defineConfig({
  build: {
    outDir: "../server/static",
    emptyOutDir: true,
    license: { fileName: "third-party-licenses.md" },
    reportCompressedSize: false,
    // GraphiQL's editor alone is about 4 MB.
    chunkSizeWarningLimit: 5000,
    rolldownOptions: {
      input: { graphiql: "graphiql.html" },
      // Libraries mark modules "use client", which means nothing without server rendering.
      checks: { moduleLevelDirective: false },
    },
  },
  worker: { format: "es" },
});
