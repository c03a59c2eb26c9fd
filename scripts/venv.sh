# Sourced by the scripts beside it. `use_venv GROUP` makes .venv, installs a dependency group of pyproject.toml into it,
# and activates it.
use_venv() {
    [ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
    . .venv/bin/activate
    # Dependency groups came with pip 25.1.
    pip install --quiet --disable-pip-version-check 'pip>=25.1'
    pip install --quiet --disable-pip-version-check --group "$1"
}
