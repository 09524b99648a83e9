# Every target sets up what it needs, in .venv. It needs Python 3.10 or later and a C++ compiler.
PYTHON ?= python3
BIN := .venv/bin
# The workers share the cores, so no thread may spin. In the files' order, the last ones are quick.
PYTEST := OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE \
	pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder
# What the install builds or copies. The Python modules run from the sources.
BUILT := pyproject.toml setup.py CMakeLists.txt package.xml \
	$(shell find cmake -type f) \
	$(wildcard requirements*.txt msg/* srv/* launch/*.py config/* scripts/* examples/*.py)

# Copies the sources into a folder, without what an install has generated in them.
COPY := tar -c --exclude __pycache__ --exclude '*.so' --exclude owl_ros/msg --exclude owl_ros/srv \
	*.txt *.toml *.py *.md *.xml LICENSE benchmarks cmake config docs examples launch msg owl_ros \
	scripts srv support test | tar -x -C

# A sourced /opt/ros would mix its libraries with the ROS that pip installs here.
unexport PYTHONPATH AMENT_PREFIX_PATH CMAKE_PREFIX_PATH _ROS_WHEELS_BOOTSTRAP_COMPLETE

.PHONY: install demo test lint reference colcon kilted jetson

install: .venv/.installed

demo: install
	@$(BIN)/owl demo --mode objects --out owl-demo-objects.jpg
	@echo
	@$(BIN)/owl demo

# The nodes' tests mostly wait for DDS. The console's need Chromium, and skip without it.
test: .venv/.developer
	$(BIN)/python -m compileall -q owl_ros support
	. $(BIN)/activate && $(PYTEST)

lint: .venv/.developer
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# config/agent.yaml, config/arguments.json and docs/parameters.md, from owl_ros/settings.py
reference: install
	$(BIN)/python docs/reference.py

# A robot's build, against the ROS from pip. CMake refuses sources with a .venv inside: hence the copy.
colcon: .venv/.developer
	rm -rf build/workspace && mkdir -p build/workspace/src/owl_ros
	$(COPY) build/workspace/src/owl_ros
	. $(BIN)/activate && cd build/workspace \
		&& export AMENT_PREFIX_PATH=$$VIRTUAL_ENV CMAKE_PREFIX_PATH=$$VIRTUAL_ENV \
		&& colcon build --event-handlers console_cohesion+ --cmake-args -DBUILD_TESTING=OFF \
		&& bash -ec '. install/local_setup.bash; install/owl_ros/bin/owl doctor'

# The nodes' tests on Kilted's wheels, which have Fast DDS 3
kilted: .venv/.developer
	rm -rf build/kilted && mkdir -p build/kilted/src && $(COPY) build/kilted/src
	$(BIN)/uv venv --quiet --seed --python $(PYTHON) build/kilted/venv
	. build/kilted/venv/bin/activate && cd build/kilted/src \
		&& pip install --quiet --group kilted --requirement requirements.txt \
		&& pip install --quiet --no-build-isolation --no-deps --editable . \
		&& python -m compileall -q owl_ros support && $(PYTEST) test/nodes --deselect test/nodes/test_human_loop.py

# What a Jetson would install: wheels alone, NumPy 1, and no CUDA beside JetPack's own
jetson: .venv/.developer
	mkdir -p build && $(BIN)/uv pip compile --quiet --no-annotate --only-binary :all: \
		--python-version 3.10 --python-platform aarch64-manylinux_2_35 \
		requirements.txt requirements-train.txt > build/jetson.txt
	grep '^numpy==1\.' build/jetson.txt && ! grep -E '^(nvidia|cuda)-' build/jetson.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip

.venv/.installed: $(BUILT) | $(BIN)/python
	$(BIN)/pip install --editable .
	touch $@

.venv/.developer: pyproject.toml | .venv/.installed
	$(BIN)/pip install --group dev
	$(BIN)/python -c 'import build; print(*build.ProjectBuilder(".").build_system_requires, sep="\n")' \
		| $(BIN)/pip install --requirement /dev/stdin
	# The authors' EVM, which tests compare with. Neither package declares what it really needs.
	$(BIN)/pip install --no-build-isolation --no-deps libmr==0.1.9 EVM==0.1.2
	touch $@
