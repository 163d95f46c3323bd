"""clinfer against its peers. `scripts/benchmark` runs it; docs/speed.md has the figures."""
