#!/usr/bin/env bash
# bundle.sh BUILD ARCHIVE: tune, the GPU benchmark and the example's generator, with every library of the environment
# that they use. The driver, NVRTC and cuBLASLt are opened at run time, and come from the machine that unpacks it.
set -euo pipefail
build=$1
archive=$2
limit_bytes=45000000

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/qtune
mkdir -p "$root/bin" "$root/lib" "$root/benchmarks"
cp -r benchmarks/run benchmarks/tasks "$root/benchmarks"
cp tools/qualify "$root"
cp -rL "$build/peer_headers" "$root"
cp "$build/bin/tune" "$build/bin/bench_cuda" "$build/bin/make_example_model" "$root/bin"
cp "$build/lib/libqtune_onnxruntime.so" "$root/lib"

xgboost=$CONDA_PREFIX/lib/$(patchelf --print-soname "$CONDA_PREFIX/lib/libxgboost.so")  # opened, not linked
cp --dereference "$xgboost" "$root/lib"
ldd "$build/bin/tune" "$build/bin/bench_cuda" "$build/bin/make_example_model" "$xgboost" |
  awk -v prefix="$CONDA_PREFIX/" 'index($3, prefix) == 1 { print $3 }' |
  xargs realpath --no-symlinks | sort -u | xargs cp --dereference --target-directory "$root/lib"
for file in "$root"/bin/* "$root"/lib/*; do
  "$(g++ -dumpmachine)-strip" --strip-unneeded "$file"
  # shellcheck disable=SC2016  # the loader expands it
  patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$file"
done

(cd "$stage" && cmake -E tar cJf bundle qtune)
size=$(stat --format %s "$stage/bundle")
if [ "$size" -ge "$limit_bytes" ]; then
  echo "bundle: it has $size bytes, past the limit of $limit_bytes; link less" >&2
  exit 1
fi
mv "$stage/bundle" "$archive"
echo "$archive: $((size / 1000000)) MB. On the other machine: tar xf $(basename "$archive") && qtune/qualify"
