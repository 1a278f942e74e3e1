# Turns the plugin's options into the command's variables. An empty option leaves its variable alone.

# A host that does not know an option passes its placeholder on.
option() {
  case $1 in '${'*) ;; *) printf %s "$1" ;; esac
}

# The key goes only to the endpoint that was entered with it, never to one that a project's settings name.
endpoint=$(option "${CLAUDE_PLUGIN_OPTION_ENDPOINT:-}")
token=$(option "${CLAUDE_PLUGIN_OPTION_TOKEN:-}")
if [ -n "$endpoint" ]; then
  export MEMANTO_URL="$endpoint"
  [ -z "$token" ] || export MEMANTO_AUTH_TOKEN="$token"
fi

# The option is the user's for every project, so a project that names its own matter wins.
[ -n "${MEMANTO_AGENT:-}" ] || MEMANTO_AGENT=$(option "${CLAUDE_PLUGIN_OPTION_AGENT:-}")

# Otherwise a project on this computer gets a workspace of its own. The checksum of its path keeps two of one name apart.
project=$(option "${CLAUDE_PROJECT_DIR:-}")
if [ -z "$MEMANTO_AGENT${MEMANTO_URL:-}" ] && [ -d "$project" ]; then
  project=$(cd "$project" && pwd -P)
  name=$(printf %.40s "${project##*/}" | LC_ALL=C tr -c 'A-Za-z0-9._' '-')
  sum=$(printf %s "$project" | cksum)
  MEMANTO_AGENT="${MEMANTO_TENANT:-local}:$name-${sum%% *}:claude"
fi
export MEMANTO_AGENT
