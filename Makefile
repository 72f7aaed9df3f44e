PYTHON ?= python3
# Tests start many daemons, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
# Two workers, each with a sandbox of its own.
PYTEST := $(BIN)/pytest -n 2 --dist worksteal

.PHONY: test-dashboard test-image record-envoy test-routers test-flagger test-network test-crashes test-hook-crashes bench-failover soak test lint test-slow test-corpus demo bench bench-judge

test: lint
	$(PYTEST)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-corpus: .venv/.test
	$(BIN)/pytest -s -m slow tests/e2e/test_corpus.py

test-crashes: .venv/.test
	$(BIN)/pytest -m '' tests/e2e/test_crashes.py

test-hook-crashes: .venv/.test
	$(BIN)/pytest -m '' tests/e2e/test_hook_crashes.py

test-dashboard: .venv/.test
	$(BIN)/pytest -m '' tests/e2e/dashboard

# It needs root, debootstrap, buildah and micromamba.
test-image: .venv/.test
	tests/image/build.sh localhost/weighbridge:test
	WEIGHBRIDGE_IMAGE=localhost/weighbridge:test $(BIN)/pytest -m '' tests/image

test-network: .venv/.test
	$(BIN)/python -m daemon.sandbox.isolated $(PYTEST) -m '' tests/e2e/test_shared_objects.py tests/e2e/test_canaries.py

# Give programs' paths, as in TRAEFIK=PATH; make passes them on. ONLY picks tests, as `pytest -k` does.
test-routers: .venv/.test
	$(BIN)/python -m daemon.sandbox.isolated $(BIN)/pytest -rsfE -m real_routers tests/real_routers $(if $(ONLY),-k "$(ONLY)")

# Give FLAGGER=PATH.
test-flagger: .venv/.test
	$(BIN)/python -m daemon.sandbox.isolated $(PYTEST) -rsfE -m '' tests/e2e/test_beside_flagger.py

# Give ENVOY=PATH, and either ISTIOD=PATH or ENVOY_GATEWAY=PATH.
record-envoy: .venv/.test
	$(BIN)/python -m daemon.sandbox.isolated $(BIN)/python -m pytest -p tests.real_routers.envoy.record \
		tests/routers/witnesses/test_envoy_and_apisix.py tests/routers/witnesses/test_istio_witness.py

bench-failover: .venv/.test
	$(BIN)/python -m tests.bench.failover

test-slow: .venv/.test
	$(PYTEST) -m slow

soak: .venv/.test
	$(BIN)/python -m tests.simulation.soak

demo: .venv/.demo
	$(BIN)/weighbridge demo

# It also takes the paths that test-routers and test-flagger take.
bench: .venv/.bench
	$(BIN)/python -m daemon.sandbox.isolated $(BIN)/python -m tests.bench $(CASES) \
		$(if $(BASELINE),--baseline "$(BASELINE)") \
		$(if $(PEER),--peer "$(PEER)") $(if $(PEER_CRDS),--peer-crds "$(PEER_CRDS)")

bench-judge: .venv/.test
	$(BIN)/python -m tests.bench.judge

.venv/.%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[$*]'
	touch $@
