# Perfetto's engine runs in Node. If that cannot be installed, its tests say that they skipped.
.PHONY: try-node
test-real: try-node
try-node:
	@scripts/require node || true
