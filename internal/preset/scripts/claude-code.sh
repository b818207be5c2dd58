export ANTHROPIC_BASE_URL=$MODEL_BASE_URL ANTHROPIC_API_KEY=$MODEL_API_KEY
export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1
if [[ ${MODEL_NAME-} ]]; then
  # Sub-agents and side calls would otherwise ask for models that are not pinned.
  export ANTHROPIC_MODEL=$MODEL_NAME CLAUDE_CODE_SUBAGENT_MODEL=$MODEL_NAME \
    ANTHROPIC_DEFAULT_{HAIKU,SONNET,OPUS}_MODEL="$MODEL_NAME"
fi
# The repository's .claude/ and .mcp.json could run programs and move the endpoint.
# The switch that leaves them out leaves its instructions out too.
if [[ -f CLAUDE.md && $* != *--append-system-prompt* ]]; then
  set -- --append-system-prompt-file CLAUDE.md "$@"
fi
exec "$agent" --print --output-format stream-json --verbose --dangerously-skip-permissions \
  --setting-sources user --strict-mcp-config --disallowedTools=WebSearch,WebFetch "$@" <"$TASK_PATH"
