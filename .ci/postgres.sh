#!/usr/bin/env bash
# Links one tool into .tools/bin: the machine's, or else Debian's or conda-forge's build, which it installs.
set -euo pipefail
tool=$1

link() {
  local found
  # Debian keeps the server's programs off PATH, and puts wrappers of the clients there.
  for found in $(printf '%s\n' /usr/lib/postgresql/*/bin/"$tool" | sort -rV) "$(type -P "$tool" || true)" \
    /usr/sbin/"$tool" "$PWD"/.tools/{conda,debian}-*/bin/"$tool"; do
    if [ -x "$found" ]; then
      mkdir -p .tools/bin && ln -sfn "$found" ".tools/bin/$tool"
      exit 0
    fi
  done
}

# Unpacks a package, and what it needs that the machine lacks, under .tools/. That takes no root, and starts no service.
from_debian() {
  local root=$PWD/.tools/debian-$1 packages program
  packages=$(apt-get install --simulate --no-install-recommends "$1" | awk '/^Inst /{print $2}') && [ -n "$packages" ] || return 1
  mkdir -p "$root/bin"
  (cd "$root" && xargs apt-get download -qq <<<"$packages" && for deb in *.deb; do dpkg -x "$deb" . && rm "$deb"; done) || return 1
  for program in "$root"/usr/lib/postgresql/*/bin/* "$root"/usr/sbin/pgbouncer; do
    [ -x "$program" ] || continue
    printf '#!/bin/sh\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$root/usr/lib/$(uname -m)-linux-gnu" "$program" >"$root/bin/${program##*/}"
    chmod +x "$root/bin/${program##*/}"
  done
}

from_conda() { type -P micromamba >/dev/null && micromamba create -q -y -p "$PWD/.tools/conda-$1" -c conda-forge "$1"; }

rm -f ".tools/bin/$tool"
link
case $tool in
pgbouncer) from_debian pgbouncer || { apt-get update -qq && from_debian pgbouncer; } || true ;;
helm) from_conda kubernetes-helm || go_install=helm.sh/helm/v3/cmd/helm@v3.19.0 ;;
docker-compose) from_conda docker-compose || true ;;
*) from_conda postgresql || from_debian postgresql || true ;;
esac
if [ -n "${go_install:-}" ]; then
  GOBIN=$PWD/.tools/bin exec go install "$go_install"
fi
link
echo "The tests need $tool, and it could not be installed. Install it, and run make again." >&2
exit 1
