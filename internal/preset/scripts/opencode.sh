case $api/$endpoint$endpoint_path/$MODEL_NAME in
anthropic/*) provider=anthropic sdk=anthropic base=$MODEL_BASE_URL/v1 ;;
gemini/*) provider=google sdk=google base=$MODEL_BASE_URL/v1beta ;;
# OpenAI's newer models refuse the max_tokens that OpenCode sends in Chat Completions.
# Azure serves them below /openai/v1, and so does a gateway in front of it.
openai/api.openai.com/* | openai/*.api.openai.com/* | openai/*.openai.azure.com/openai/v1/* | openai/*/openai/v1/gpt-[5-9]* | openai/*/openai/v1/o[1-9]*)
  provider=openai sdk=openai base=$MODEL_BASE_URL
  ;;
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
export OPENCODE_CONFIG_CONTENT npm_config_offline=true PATH=$PATH:$tools
# The switch that leaves the repository's configuration out leaves its instructions out too.
mkdir -p ~/.config/opencode
instructions AGENTS.md CLAUDE.md | while IFS= read -r file; do cat "$file" && echo; done >>~/.config/opencode/AGENTS.md
export OPENCODE_DISABLE_{PROJECT_CONFIG,MODELS_FETCH,AUTOUPDATE,LSP_DOWNLOAD,DEFAULT_PLUGINS}=1
exec "$agent" run --model "$provider/$MODEL_NAME" --title task "$@" <"$TASK_PATH"
