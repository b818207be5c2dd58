# Runs the project's command with the plugin that lies in the folder $1.
gatekeeper_pytest() {
  local plugin=$1 top=$2 command=$3 folder code

  # A command that replaces PYTHONPATH still finds the plugin through a .pth
  # file, among the user's own packages or those of a virtual environment.
  {
    folder=$(cd / && python3 -m site --user-site) || true
    mkdir -p "$folder" || true
    for folder in "$folder" \
      {"$top"/{*,.[!.]*},./{*,.[!.]*},~/{*,.[!.]*},~/.cache/pypoetry/virtualenvs/*,"${VIRTUAL_ENV:-.}"}/lib/python3*/site-packages; do
      [[ ! -d $folder ]] || printf '%s\n' "$plugin" >"$folder/_pytest_results.pth" || true
    done
  } 2>/dev/null
  export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$plugin
  export PYTEST_PLUGINS=${PYTEST_PLUGINS:+$PYTEST_PLUGINS,}_pytest_results
  unset PYTEST_XDIST_WORKER

  code=0
  "$BASH" -e -o pipefail "$command" || code=$?
  [[ $code != 0 || ! -e $plugin/failed ]] || code=1
  return "$code"
}
