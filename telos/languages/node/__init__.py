"""JavaScript and TypeScript, with `node --test`, vitest and jest."""
