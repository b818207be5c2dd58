mkdir -p ~/.gemini
context=GEMINI.md
if [[ -z $(instructions GEMINI.md) && $(instructions AGENTS.md) ]]; then context=AGENTS.md; fi
cat >~/.gemini/settings.json <<END
{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "context": {"fileName": "$context"},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "telemetry": {"enabled": false},
  "tools": {"exclude": ["google_web_search", "web_fetch"]}
}
END
export GOOGLE_GEMINI_BASE_URL=$MODEL_BASE_URL GEMINI_API_KEY=$MODEL_API_KEY GEMINI_SANDBOX=false
# A Node that came with the agent stays off PATH, so that the project's commands get the host's.
if [[ -x $tools/node ]]; then start=("$tools/node" "$agent"); else start=("$agent"); fi
# With --skip-trust it starts without loading the repository's .gemini/settings.json.
exec "${start[@]}" --approval-mode yolo --output-format stream-json --skip-trust \
  ${MODEL_NAME:+--model "$MODEL_NAME"} "$@" <"$TASK_PATH"
