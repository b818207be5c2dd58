export ANTHROPIC_BASE_URL=$MODEL_BASE_URL ANTHROPIC_API_KEY=$MODEL_API_KEY
export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1
if [[ ${MODEL_NAME-} ]]; then
  export ANTHROPIC_MODEL=$MODEL_NAME CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP=1
  # Sub-agents and side calls would otherwise ask for models that are not pinned.
  # Anthropic's API knows no alias, such as "sonnet". Claude Code is left to
  # resolve one, so that the broker's refusal can say which name to write.
  if [[ $endpoint != api.anthropic.com || $MODEL_NAME == claude-* ]]; then
    export CLAUDE_CODE_SUBAGENT_MODEL=$MODEL_NAME ANTHROPIC_SMALL_FAST_MODEL=$MODEL_NAME \
      ANTHROPIC_DEFAULT_{,HAIKU_,SONNET_,OPUS_,FABLE_}MODEL="$MODEL_NAME"
  fi
fi
# The repository's .claude/ and .mcp.json could run programs and move the endpoint.
# The switch that leaves them out leaves its instructions out too, so the user's
# own file imports those.
mkdir -p ~/.claude
instructions "CLAUDE.md .claude/CLAUDE.md" AGENTS.md | sed 's/ /\\ /g; s/^/\n@/' >>~/.claude/CLAUDE.md
exec "$agent" --print --output-format stream-json --verbose --dangerously-skip-permissions \
  --setting-sources user --strict-mcp-config --disallowedTools=WebSearch,WebFetch "$@" <"$TASK_PATH"
