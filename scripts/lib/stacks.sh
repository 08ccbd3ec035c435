# shellcheck shell=bash
# Installs scripts/stacks under target/lab/stacks, once for each version of its lock files. Nothing is started here.

: "${root:?}" "${lab:?}"
stacks=$lab/stacks

copy_stacks() {
  mkdir -p "$stacks"
  cp -R "$root/scripts/stacks/." "$stacks"
}

install_maven() {
  install_tool default-jdk-headless javac
  install_tool maven mvn
}

# The Go of a distribution is often older than the SDKs allow.
install_go() {
  [[ -x $lab/go/bin/go ]] && PATH=$lab/go/bin:$PATH
  go -C "$root/scripts/stacks/go" list -m >/dev/null 2>&1 && return
  command -v micromamba >/dev/null || { echo "error: install Go 1.26 or micromamba" >&2; exit 2; }
  micromamba create --quiet --yes --prefix "$lab/go" --channel conda-forge go-nocgo=1.26
  PATH=$lab/go/bin:$PATH
}

# maven FOLDER GOAL: runs a goal of the dependency plugin.
maven() {
  mvn --batch-mode --quiet --strict-checksums --file "$stacks/$1/pom.xml" "dependency:$2"
}

# The Python stacks and Keycloak's resource server build on what scripts/servers installs.
install_oauth_stacks() {
  local stack
  install_node_servers
  install_python_servers
  install_maven
  install_tool chromium chromium
  install_tool curl curl
  copy_stacks
  for stack in better-auth cloudflare; do
    when_changed "$stacks/$stack/package-lock.json" \
      npm ci --prefix "$stacks/$stack" --ignore-scripts --no-audit --no-fund --loglevel error
  done
  # Beside the lock file that pins playwright-core.
  cp "$root/examples/login-playwright.mjs" "$stacks/better-auth"
  when_changed "$stacks/python/requirements.txt" \
    "$lab/venv/bin/pip" install --quiet --disable-pip-version-check -r "$stacks/python/requirements.txt"
  when_changed "$stacks/keycloak/pom.xml" unpack_keycloak
}

install_widget_servers() {
  install_tool chromium chromium
  copy_stacks
  when_changed "$stacks/apps/package-lock.json" \
    npm ci --prefix "$stacks/apps" --ignore-scripts --no-audit --no-fund --loglevel error
}

unpack_keycloak() {
  local home=$stacks/keycloak/home
  maven keycloak copy
  rm -rf "$home"
  mkdir "$home"
  tar --extract --gzip --strip-components 1 --directory "$home" --file "$stacks/keycloak/keycloak.tar.gz"
  rm "$stacks/keycloak/keycloak.tar.gz"
}

install_sdk_servers() {
  install_go
  install_maven
  copy_stacks
  # Go has a cache of its own, and checks each module against go.sum.
  CGO_ENABLED=0 go -C "$stacks/go" build -buildvcs=false -o bin/ ./...
  when_changed "$stacks/java/pom.xml" copy_java_libraries
  when_changed "$stacks/java/Notes.java" \
    javac -Xlint:all,-classfile -Werror -cp "$stacks/java/lib/*" "$stacks/java/Notes.java"
}

copy_java_libraries() {
  rm -rf "$stacks/java/lib" "$stacks/java/Notes.java.installed"
  maven java copy-dependencies
}
