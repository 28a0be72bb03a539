#!/usr/bin/env bash
# Installs the wheel in dist/, then the last commit from a git URL, each into a new environment
# outside the checkout, and exports a model with each.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

packages_of() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

cat > net.py << 'END'
import torch


def build():
    return torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU()).eval()
END

try_install() {
  local environment=$scratch/$1 requirement=$2
  "$root/.venv/bin/python" -m venv --without-pip "$environment"
  "$root/.venv/bin/uv" pip install --python "$environment/bin/python" --no-deps "$requirement"
  "$environment/bin/onnxport" --version  # before torch is there
  # Borrowing torch saves a download of several gigabytes. The folder's own .pth files are not
  # read, so its editable onnxport stays out of sight.
  packages_of "$root/.venv" > "$(packages_of "$environment")/borrowed.pth"
  "$environment/bin/python" -c 'import onnxport, sys; assert onnxport.__file__.startswith(sys.prefix)'
  "$environment/bin/onnxport" export net:build "$1.onnx" --input input:B,3,H,W
}

try_install wheel "$root"/dist/onnxport-*.whl
try_install git "git+file://$root"
