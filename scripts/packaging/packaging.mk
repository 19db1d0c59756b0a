# Wheels and tarballs (docs/install.md).

VERSION := $(shell sed -n 's/^.define SP_VERSION "\(.*\)"/\1/p' shim/base/version.h)
ARCHITECTURE = $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
DIST := $(BUILD)/dist

# What every package is made from: bin/, lib/ and share/, and the wheel's launcher.

STAGE := $(BUILD)/stage
LAUNCHER := $(BUILD)/launcher

.PHONY: stage release wheel sdist dist

$(LAUNCHER): scripts/packaging/launcher.c shim/base/version.h
	$(CC) $(filter-out -M%,$(COMMON_CFLAGS)) -Ishim $(LDFLAGS) -o $@ $<

test-programs: $(LAUNCHER)

stage: cli $(LAUNCHER)
	@rm -rf "$(STAGE)"
	@scripts/install-files install "$(BUILD)" /bin /lib /share "$(STAGE)" >/dev/null

# A release is a second build, from pinned inputs and for an old glibc.

RELEASE_GLIBC := 2.28
RELEASE = $(BUILD)/release-$(ARCHITECTURE)
SYSROOT = $(DEPS)/sysroot-$(ARCHITECTURE)

# Only the compiler's presence is asked for: a cross compiler has no glibc of its own to link to.
release:
	@$(CC) -dumpmachine >/dev/null 2>&1 || CC="$(CC)" scripts/require compiler
	@scripts/require readelf
	@scripts/packaging/fetch-sysroot "$(SYSROOT)" $(ARCHITECTURE) $(RELEASE_GLIBC)
	@scripts/pip-install "$(DEPS)" scripts/requirements/cuda13.txt "$(DEPS)/cuda13"
	@scripts/pip-install "$(DEPS)" scripts/requirements/nvml.txt "$(DEPS)/nvml"
	@REAL_CC="$(CC)" SYSROOT="$(abspath $(SYSROOT))" $(MAKE) --silent BUILD="$(RELEASE)" \
		DEPS="$(DEPS)" CUDA_INCLUDE="$(DEPS)/cuda13/nvidia/cu13/include" \
		CC=scripts/packaging/sysroot-cc CFLAGS=-O2 LDFLAGS= FETCH=0 stage
	@scripts/packaging/check-binaries $(RELEASE_GLIBC) "$(RELEASE)/launcher" \
		"$(RELEASE)/stage/bin/stepprof" "$(RELEASE)/stage/lib/libstepprof.so"

MANYLINUX = manylinux_$(subst .,_,$(RELEASE_GLIBC))_$(ARCHITECTURE)

# Only auditwheel gives the manylinux tag, and it refuses a wheel that does not deserve it.
wheel: release $(PACKAGING_TOOLS) ## build a manylinux wheel, into build/dist
	@rm -rf "$(RELEASE)/wheel"
	@STEPPROF_PREBUILT="$(abspath $(RELEASE))" \
		$(VENV)/bin/hatchling build --target wheel --directory "$(RELEASE)/wheel"
	@PATH="$(abspath $(VENV))/bin:$$PATH" auditwheel repair --plat $(MANYLINUX) --only-plat \
		--wheel-dir "$(DIST)" "$(RELEASE)"/wheel/*.whl
	@echo "stepprof: built $(DIST)/stepprof-$(VERSION)-py3-none-$(MANYLINUX).whl"

sdist: $(PACKAGING_TOOLS) ## build a source archive that pip installs, into build/dist
	@$(VENV)/bin/hatchling build --target sdist --directory "$(DIST)"

dist: release ## build a relocatable tarball that needs no Python, into build/dist
	@scripts/packaging/make-tarball "$(RELEASE)/stage" \
		"$(DIST)/stepprof-$(VERSION)-linux-$(ARCHITECTURE).tar.gz"
