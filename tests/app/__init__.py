"""A package, so that package-scoped fixtures close the browser before other tests start."""
