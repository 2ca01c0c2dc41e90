#!/usr/bin/env bash
# Installs the package into an empty environment, and runs a page's examples there.
#
# Usage: check_install.sh PYTHON PACKAGE PAGE
# PACKAGE is a wheel, an sdist or a URL. Paths are absolute.
set -euo pipefail
python=$1 package=$2 page=$3

# Outside the checkout, nothing of it can be imported by accident.
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
"$python" -m venv "$folder/venv"
cd "$folder"

# A wheel must need neither Rust nor a compiler.
path=$PATH
if [[ $package == *.whl ]]; then path=$folder/venv/bin; fi

# The cache knows an sdist by its path, and would answer with an earlier build.
PATH=$path venv/bin/pip install --quiet --no-cache-dir --disable-pip-version-check "$package" pandas
PATH=$path venv/bin/python -m doctest "$page"
echo "ok: $(venv/bin/python --version), $package"
