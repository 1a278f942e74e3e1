#!/usr/bin/env bash
# Puts a Chromium at .tools/bin/chromium, without root: the machine's own, else
# Debian's package unpacked under .tools/, else the build that Playwright pins.
set -euo pipefail
tools=$(cd .tools && pwd -P)
wrapper=$tools/bin/chromium
rm -f "$wrapper"

for name in "${CHROMIUM:-}" google-chrome chromium chromium-browser "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
  if found=$(command -v "$name"); then
    ln -s "$found" "$wrapper"
    exit
  fi
done

dir=$tools/browser
if ! grep -qs '^ID=debian' /etc/os-release; then
  export PLAYWRIGHT_BROWSERS_PATH=$dir
  playwright-core install --no-shell chromium
  ln -s "$(node -p 'require("playwright-core").chromium.executablePath()')" "$wrapper"
  exit
fi

mkdir -p "$dir"/{lists,archives}/partial
apt=(apt-get -qq -o "Dir::State::lists=$dir/lists" -o "Dir::Cache=$dir" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" install -y --download-only --reinstall --no-install-recommends chromium fonts-dejavu-core
for package in "$dir"/archives/*.deb; do dpkg-deb -x "$package" "$dir/root"; done
rm -r "$dir"/{lists,archives}
echo "<fontconfig><dir>$dir/root/usr/share/fonts</dir><cachedir>$dir/font-cache</cachedir></fontconfig>" >"$dir/fonts.conf"
libraries=$dir/root/usr/lib/$(uname -m)-linux-gnu
cat >"$wrapper" <<EOF
#!/bin/sh
export LD_LIBRARY_PATH="$libraries:$libraries/pulseaudio:$dir/root/lib/$(uname -m)-linux-gnu" FONTCONFIG_FILE="$dir/fonts.conf"
exec "$dir/root/usr/lib/chromium/chromium" "\$@"
EOF
chmod +x "$wrapper"
