mkdir -p ~/.gemini
cat >~/.gemini/settings.json <<END
{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "telemetry": {"enabled": false},
  "tools": {"exclude": ["google_web_search", "web_fetch"]}
}
END
export GOOGLE_GEMINI_BASE_URL=$MODEL_BASE_URL GEMINI_API_KEY=$MODEL_API_KEY GEMINI_SANDBOX=false
# With --skip-trust it starts without loading the repository's .gemini/settings.json.
exec "$agent" --approval-mode yolo --output-format stream-json --skip-trust \
  ${MODEL_NAME:+--model "$MODEL_NAME"} "$@" <"$TASK_PATH"
