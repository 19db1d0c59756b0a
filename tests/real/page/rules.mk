# The page is tested in Debian's Chromium. If that cannot be installed, its tests say that they skipped.
.PHONY: try-chromium readme-picture
test-real: try-chromium
try-chromium:
	@scripts/require chromium || true

readme-picture: all try-chromium $(TEST_TOOLS) ## make docs/page.png on the simulator, or from a run (RUN=FOLDER)
	STEPPROF_BUILD="$(abspath $(BUILD))" RUN="$(RUN)" $(VENV)/bin/pytest -q tests/real/page/picture.py
