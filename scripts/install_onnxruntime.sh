#!/usr/bin/env bash
# Installs ONNX Runtime's C library from conda-forge into the folder given.
set -euo pipefail

prefix=$1
version=1.24.2
[[ -f $prefix/lib/libonnxruntime.so.$version ]] && exit

for installer in micromamba mamba conda; do
  command -v $installer > /dev/null || continue
  exec $installer create --yes --quiet --prefix "$prefix" --override-channels \
    --channel conda-forge "onnxruntime-cpp=$version=*_cpu"
done
echo "Installing ONNX Runtime's C library needs micromamba, mamba or conda. Install one, or" >&2
echo "name a folder that has the library: make native ONNXRUNTIME=/path/to/prefix" >&2
exit 1
