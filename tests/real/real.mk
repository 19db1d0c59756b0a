# Tests against real third-party software. They install it themselves, pinned: see parts.py.

.PHONY: real-programs test-real
real-programs: all e2e-programs
test-programs: real-programs

test-real: real-programs $(TEST_TOOLS) ## test with real PyTorch, NVIDIA's libraries and trace readers
	STEPPROF_BUILD="$(abspath $(BUILD))" $(VENV)/bin/pytest tests/real $(PYTEST_ARGS)

-include $(wildcard tests/real/*/rules.mk)
