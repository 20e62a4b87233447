# shellcheck shell=bash
# Conda environments inside the checkout, made by whichever installer the machine has. Sourced from its root.

fail() {
  echo "dev: $*" >&2
  exit 1
}

download_micromamba() {
  local url=${QTUNE_MICROMAMBA_URL:-https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64}
  local download=(curl --fail --silent --show-error --location --output "$1.part" "$url")
  command -v curl >/dev/null || download=(wget --quiet --output-document "$1.part" "$url")
  echo "dev: found no micromamba, mamba or conda; downloading $url" >&2
  mkdir -p "$(dirname "$1")"
  if ! { "${download[@]}" && chmod +x "$1.part" && "$1.part" --version >/dev/null 2>&1; }; then
    rm -f "$1.part"
    fail "$url gave no working micromamba; install one, or set QTUNE_MICROMAMBA_URL to a copy"
  fi
  mv "$1.part" "$1"
}

# Sets `installer`.
find_installer() {
  for installer in micromamba mamba conda; do
    if command -v "$installer" >/dev/null; then return; fi
  done
  export MAMBA_ROOT_PREFIX=$PWD/.micromamba
  installer=$MAMBA_ROOT_PREFIX/micromamba
  [ -x "$installer" ] || download_micromamba "$installer"
}

# ensure_environment FILE FOLDER. An environment cannot be moved, so it is made again if the checkout was.
ensure_environment() {
  local folder=$PWD/$2 stamp
  stamp=$(echo "$folder" && cat "$1")
  if [ "$(cat "$folder/qtune-stamp" 2>/dev/null)" = "$stamp" ]; then return; fi
  [ "$(uname -sm)" = "Linux x86_64" ] || fail "qtune builds on Linux x86_64, and this is $(uname -sm)"
  [[ $folder != *[[:space:]]* ]] || fail "conda's compiler cannot work under '$PWD'; move it to a path without spaces"
  find_installer
  echo "dev: installing $1 into $2" >&2
  rm -rf "$folder" build/CMakeCache.txt
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$installer" env create --quiet --prefix "$folder" --file "$1" >&2 ||
    fail "$installer could not install $1; check the network and the free space, and try again"
  echo "$stamp" >"$folder/qtune-stamp"
}

use_environment() {
  ensure_environment "$@"
  export CONDA_PREFIX=$PWD/$2
  export PATH=$CONDA_PREFIX/bin:$PATH
}
