"""The stress test, and what the suites need under a sanitizer."""
