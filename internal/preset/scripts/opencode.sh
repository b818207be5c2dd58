case $api/$endpoint in
anthropic/*) provider=anthropic sdk=anthropic base=$MODEL_BASE_URL/v1 ;;
gemini/*) provider=google sdk=google base=$MODEL_BASE_URL/v1beta ;;
openai/api.openai.com) provider=openai sdk=openai base=$MODEL_BASE_URL ;;
# Other servers speak Chat Completions more often than Responses.
*) provider=gatekeeper sdk=openai-compatible base=$MODEL_BASE_URL ;;
esac
OPENCODE_CONFIG_CONTENT=$(
  cat <<END
{
  "autoupdate": false, "share": "disabled", "snapshot": false, "permission": "allow",
  "small_model": "$provider/$MODEL_NAME",
  "provider": {"$provider": {
    "npm": "@ai-sdk/$sdk",
    "options": {"baseURL": "$base", "apiKey": "$MODEL_API_KEY"},
    "models": {"$MODEL_NAME": {}}
  }}
}
END
)
export OPENCODE_CONFIG_CONTENT npm_config_offline=true
# The switch that leaves the repository's configuration out leaves its instructions out too.
if [[ -f AGENTS.md ]]; then
  mkdir -p ~/.config/opencode
  cp AGENTS.md ~/.config/opencode/
fi
export OPENCODE_DISABLE_{PROJECT_CONFIG,MODELS_FETCH,AUTOUPDATE,LSP_DOWNLOAD,DEFAULT_PLUGINS}=1
exec "$agent" run --model "$provider/$MODEL_NAME" --title task "$@" <"$TASK_PATH"
