#!/usr/bin/env bash
# Installs what the build needs: Debian packages, then .venv at the locked versions.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(ccache chromium g++ git libcli11-dev libfmt-dev libgmock-dev libgtest-dev libprotobuf-dev
  libzip-dev nlohmann-json3-dev protobuf-compiler python3-dev python3-venv
  python3-xstatic-dagre)

install_system_packages() {
  # On other systems, CMake names what is missing.
  command -v dpkg-query > /dev/null || return 0
  local package missing=()
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2> /dev/null) == *"ok installed"* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    echo "Some system packages are missing. Install them with:" >&2
    echo "  sudo apt-get install ${missing[*]}" >&2
    exit 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

install_python_packages() {
  local wanted
  wanted=$(cat requirements.lock pyproject.toml scripts/setup.sh | sha256sum)
  [[ -f .venv/installed && $(< .venv/installed) == "$wanted" ]] && return
  [[ -x .venv/bin/pip ]] || python3 -m venv .venv
  [[ -x .venv/bin/uv ]] || .venv/bin/pip install --quiet "$(grep '^uv==' requirements.lock)"
  .venv/bin/uv pip install --python .venv/bin/python --requirement requirements.lock
  # The editable install points at python/, where `make build` puts the compiled module.
  .venv/bin/uv pip install --python .venv/bin/python --no-deps --no-build-isolation --editable . \
    -C wheel.cmake=false -C editable.mode=inplace -C build-dir=
  # Its import hook would win over PYTHONPATH, which a second checkout needs. The path is enough.
  sed -i '/^import /d' .venv/lib/python*/site-packages/*onnxport*.pth
  echo "$wanted" > .venv/installed
}

install_system_packages
install_python_packages
